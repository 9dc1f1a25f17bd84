"""One kind of item in a scenario file: its `find`, `cleanup` and `absent` steps as a `Finder`."""

from collections.abc import Sequence
from typing import Any

from canarium.digests import digest
from canarium.errors import TargetChanged, UnexpectedReply
from canarium.scenario_files import identity
from canarium.scenario_files.addresses import note_cleanup
from canarium.scenario_files.aiming import deletes, names_a_relation, own_id
from canarium.scenario_files.exchanges import Exchange
from canarium.scenario_files.fingerprints import public_digest
from canarium.scenario_files.kinds import Kind
from canarium.scenario_files.likeness import likeness
from canarium.scenario_files.parents import Parents, cleanup_of, is_a_parent
from canarium.scenario_files.replies import scalars, shown
from canarium.scenario_files.searching import Search
from canarium.scenario_files.steps import BoundStep
from canarium.scenario_files.templates import Values, variables
from canarium.scenarios.finding import Finder, Item, Presence, are_gone
from canarium.scenarios.run import Run

# What a leftover notes of a read that may create: it no longer showed the item, or it also brought it back.
_DENIED, _CREATES = "denied", "creates"


class StepFinder(Finder):
    """Its leftover notes the ID that the create gave, how each item looked, and whose delete has been sent."""

    def __init__(self, kind: Kind, located: Values, tools: Any) -> None:
        self.kind = kind
        self.located = located
        self._tools = tools
        self._has_removed = False
        self._search_digest = ""
        self._prefix: dict[str, Any] = {}
        self._previewed: set[str] = set()
        self._latest: dict[str, tuple[Item, Any]] = {}
        """What the last look found: each item and its entry in the listing, by ID."""
        waits = [bound.step.within for bound in (kind.find[-1], *kind.absent)]
        waits += [bound.step.within for bound in kind.find if bound.step.within]
        self.lag = max(Finder.lag if within is None else within for within in waits)
        self.always_rechecks = bool(kind.witness)
        self.reading_may_create = bool(kind.reader and not kind.absent and kind.reader.address.may_create)
        self.removes_in_steps = bool(kind.preparations)
        self.needs_parent = bool(kind.family.parents)
        self._parents: Parents | None = None

    @property
    def reads_by_id(self) -> bool:
        return bool(self.kind.reader or self.kind.absent or self.kind.preview)

    @property
    def is_cut_off(self) -> bool:
        return self.needs_parent and (self._parents is None or self._parents.is_cut_off)

    def search_digest(self, run: Run) -> str:
        self._search_digest = self._search_digest or public_digest(run, self.kind.find, self._tools)
        return self._search_digest

    def note_created(self, run: Run, values: Values) -> None:
        kind = self.kind
        if names := (kind.shared or kind.ids) & values.keys():
            marks = {
                "same" if kind.shared else "held": sorted(identity.mark(values[n], run.tag) for n in names)
            }
            run.remember(f"created {kind.name}", identity.item_id({}, run.tag, **marks))

    def note_sighted(self, run: Run, values: Values, replies: Sequence[tuple[BoundStep, Exchange]]) -> None:
        kind, reader, tag = self.kind, self.kind.reader, run.tag
        echoed = {shown(value) for _, exchange in replies for value in scalars(exchange.data)}
        same = {name for name in kind.shared if name in values}
        # A capture that no reply repeats may be a key to the item, such as a session, and not its ID.
        held = {name for name in kind.asked_by if name in values and shown(values[name]) in echoed}
        kept: Values = {}
        if reader and (read := [exchange for bound, exchange in replies if bound is reader.bound]):
            run.remember(f"seen {kind.name}", likeness(read[-1].data, tag))
            run.state.memory["verified with"] = values
            public = same | held | variables((reader.bound.step.path or "").partition("?")[0])
            kept = {n: values[n] for n in reader.address.ids & public if identity.is_keepable(values[n])}
        marks = {"same" if same else "held": sorted(identity.mark(values[n], tag) for n in same or held)}
        run.sighted(identity.item_id(kept, tag, **marks), kind.name)
        for name in sorted(same or kind.asked_by & values.keys()):
            run.evidence(name, shown(values[name]))

    def find(self, run: Run) -> list[Item]:
        parents = Parents(self.kind, run)
        self._parents = self._parents if run.earlier_tag else parents
        search_digest = self.search_digest(run)
        matches = Search(
            self.kind, run, parents, self.located, self._prefix, search_digest, self._has_removed
        ).matches()
        created = run.recall(f"created {self.kind.name}")
        if matches and created and self.kind.shared and not self._sighted(run):
            run.sighted(created, self.kind.name)  # So that nothing is deleted unless this ID is among them.
        items = [(self._item(run, entry, values, created), entry) for entry, values in matches]
        if not run.earlier_tag:
            self._latest = {item.id: (item, entry) for item, entry in items}
        # Straight after its delete, a listed parent may only be lagging.
        return [item for item, _ in items] or ([] if self._has_removed else list(parents.childless()))

    def remove(self, run: Run, item: Item) -> None:
        *earlier, last = cleanup_of(item, self.kind)
        values = item.data
        if is_a_parent(item.id):
            for bound in (*earlier, last):
                bound.perform(run, values)
            self._has_removed = True
            return
        self._prepare_proof(run, item)
        for bound in earlier:
            values = bound.perform(run, values)
        is_edited = self.removes_in_steps and not any(deletes(bound.step) for bound in earlier)
        if is_edited and self._is_untouched(run, item):
            self._look_afresh(run, item)
        if self.removes_in_steps or self.kind.witness:
            run.remember(f"deleted {self.kind.name} {digest(item.id)}", "yes")
        last.perform(run, values)
        self._has_removed = True

    def recheck(self, run: Run, item_id: str) -> Presence | None:
        if is_a_parent(item_id):
            return None
        if self.kind.reader and not self.kind.reader.address.ids:
            presence = self._check_aim(run, item_id)
            by_name = None if presence else self._read_back(run, item_id)
            # That the item is there under its name says nothing of the listed ID.
            return presence or (None if by_name in (Presence.THERE, Presence.EDITED) else by_name)
        return self._read_back(run, item_id) or self._check_aim(run, item_id)

    def is_gone(self, run: Run, item_ids: Sequence[str]) -> bool | None:
        if self._parents:
            self._parents.require_gone()
        item_ids = [item_id for item_id in item_ids if not is_a_parent(item_id)]
        if (witness := self.kind.witness) is None:
            return (self._is_absent if self.kind.absent else self._is_unreadable)(run, item_ids)
        known = {**self._prefix, **self.located, "tag": run.tag}
        kept = [run.state.memory.get(f"address {i}") or identity.kept_in(i, run.tag) for i in item_ids]
        addresses = {shown(ids): {**known, **ids} for ids in kept if witness.address.ids <= ids.keys()}
        doubt = f"stayed {self.kind.name}"  # For a sweep, which lacks an address that could not be stored.
        if not addresses:
            return False if run.recall(doubt) else None
        run.remember(doubt, "yes")
        verdicts = {witness.is_gone(run, values) for values in addresses.values()}
        if False in verdicts:
            return False
        run.remember(doubt, "")
        return verdicts == {True} or None

    def _is_untouched(self, run: Run, item: Item) -> bool:
        """After a delete, however it was answered, what a read shows may be the soft-deleted item."""
        return not run.recall(f"deleted {self.kind.name} {digest(item.id)}")

    def _prepare_proof(self, run: Run, item: Item) -> None:
        """What the read after the delete is compared with can only be learnt while the item is there."""
        kind = self.kind
        note_cleanup(run, kind.name, public_digest(run, kind.cleanup, self._tools, only_sent=True))
        if kind.witness:
            run.state.memory[f"address {item.id}"] = {
                n: item.data[n] for n in sorted(kind.witness.address.ids)
            }
            if item.id not in self._previewed and self._is_untouched(run, item):
                kind.witness.presence(run, item.data, is_untouched=True)
            kind.witness.learn_none(run, item.data)
        elif kind.reader and not kind.absent and (values := self._verified_address(run, item)):
            kind.reader.address.learn_none(run, values)
            if run.recall(key := f"read {kind.name}"):
                # It is listed again. Unless it is the item that verify saw, the read made it and must not again.
                presence = self._read_back(run, item.known_as or item.id)
                run.remember(key, "" if presence is Presence.THERE else _CREATES)

    def _is_absent(self, run: Run, item_ids: Sequence[str]) -> bool | None:
        kind = self.kind
        deleted = [identity.kept_in(i, run.tag) for i in item_ids if i not in self._sighted(run)]
        if any(not kind.needed_by_absent <= kept.keys() for kept in deleted):
            raise TargetChanged(
                "`absent` was edited, and needs a capture that this run did not keep. Undo the edit."
            )
        for kept in deleted if kind.needed_by_absent else [{}]:
            values: Values = {**self._prefix, **self.located, "tag": run.tag, **kept}
            for bound in kind.absent:
                values = bound.perform(run, values)
        if deleted:
            # It may be as broken as the read with which verify failed.
            return run.was_verified or None
        return self._is_unreadable(run, item_ids)

    def _look_afresh(self, run: Run, item: Item) -> None:
        """So that what cleanup has edited is not taken for a soft delete."""
        kind = self.kind
        if kind.witness:
            kind.witness.presence(run, item.data, is_untouched=True)
        elif kind.reader and (values := self._verified_address(run, item)):
            run.remember(f"seen {kind.name}", kind.reader.likeness_now(run, values))

    def _verified_address(self, run: Run, item: Item) -> Values | None:
        has_worked = run.recall(f"seen {self.kind.name}")
        return self._address(run, item.known_as or item.id) if has_worked else None

    def _check_aim(self, run: Run, item_id: str) -> Presence | None:
        if item_id not in self._latest:
            return None
        kind, (item, entry) = self.kind, self._latest[item_id]
        self._previewed.add(item_id)
        is_untouched = self._is_untouched(run, item)
        if presence := kind.preview and kind.preview.presence(run, item.data, is_untouched=is_untouched):
            return presence
        if item.was_created or "tag" in variables([bound.step.request for bound in kind.cleanup]):
            return None
        sources = {name: (kind.find[-1].step.capture or {}).get(name, "") for name in kind.aim}
        return Presence.CHANGED if names_a_relation(entry, sources, item.data, run.tag) else None

    def _read_back(self, run: Run, item_id: str) -> Presence | None:
        values = self._address(run, item_id)
        if self.kind.reader is None or values is None:
            return None
        as_it_was = run.recall(f"seen {self.kind.name}")
        presence = self.kind.reader.presence(run, values, as_it_was, is_proof=False)
        # Verify may have failed because this very read is broken, and then its "gone" says nothing.
        return presence if as_it_was or presence not in (Presence.GONE, Presence.WITHHELD) else None

    def _is_unreadable(self, run: Run, item_ids: Sequence[str]) -> bool | None:
        kind, as_it_was = self.kind, run.recall(f"seen {self.kind.name}")
        if not (kind.reader and as_it_was) or run.recall(key := f"read {kind.name}") == _CREATES:
            return None
        addresses = {shown(values): values for values in (self._address(run, i) for i in item_ids)}
        presences = {
            kind.reader.presence(run, values, as_it_was, is_proof=not kind.absent) if values else None
            for values in addresses.values()
        }
        if self.reading_may_create:
            run.remember(key, "" if Presence.THERE in presences else _DENIED)
        return are_gone(presences)

    def _sighted(self, run: Run) -> list[str]:
        return [] if run.earlier_tag else run.state.ledger.trail(self.kind.name).sighted

    def _address(self, run: Run, item_id: str) -> Values | None:
        """What verify's step needs in order to read this item, if all of it is known."""
        if (reader := self.kind.reader) is None:
            return None
        known, kept = run.state.memory.get("verified with", {}), identity.kept_in(item_id, run.tag)
        if item_id not in self._sighted(run) and not reader.address.ids <= kept.keys():
            return None
        values = {**known, **self.located, "tag": run.tag, **kept}
        needed = variables(reader.bound.step.request) & reader.captures
        # What `expect` compares with plays no part, since the reply is judged as a whole.
        unused = dict.fromkeys(reader.captures & variables(reader.bound.step.written), "")
        given = {name: values[name] for name in sorted({"tag", *self.located, *needed}) if name in values}
        return unused | given if needed <= given.keys() else None

    def _item(self, run: Run, entry: Any, values: Values, created: str | None) -> Item:
        kind, tag, listing = self.kind, run.tag, self.kind.find[-1].step
        captured = {name: values[name] for name in listing.captures}
        kept = {name: values[name] for name in kind.needed_by_absent}
        if kind.reader:
            kept |= {
                ours: values[theirs] for ours, theirs in kind.reader.from_listing.items() if theirs in values
            }
        if not identity.is_keepable(kept):
            raise UnexpectedReply(
                "A capture that `absent` or `verify` reads the item by is too long to be an ID."
            )
        aim = {name: values[name] for name in sorted(kind.aim)}
        address = kind.witness.storable(values, own_id(entry)) if kind.witness else {}
        item_id = identity.item_id({**kept, **address}, tag, aim="" if kept else digest(shown(aim)))
        sources = {name: source for name, source in (listing.capture or {}).items() if name in aim}
        sighted = [s for s in self._sighted(run) if identity.is_same(s, entry, captured, sources, tag)]
        return Item(
            item_id + (tag if all(tag in shown(value) for value in aim.values()) else ""),
            data=values,
            known_as=next(iter(sighted), None),
            was_created=any(identity.is_named_by(i, captured, tag) for i in [*sighted, created] if i),
        )
