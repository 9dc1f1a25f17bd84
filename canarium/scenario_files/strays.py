"""What an exercise makes besides the items that its file finds. Canarium cannot remove it, but does not pass over it.

Where it can be read, that decides. Otherwise the file does, and only if it leaves no doubt.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from pydantic import BaseModel, ConfigDict

from canarium.digests import digest
from canarium.errors import NotProvenGone, ProviderError, VerificationFailed
from canarium.scenario_files import accounting
from canarium.scenario_files.addresses import Address, Answer
from canarium.scenario_files.aiming import DELETES, own_id
from canarium.scenario_files.exchanges import Exchange
from canarium.scenario_files.format import NOTHING, Definition, Step
from canarium.scenario_files.identity import is_keepable
from canarium.scenario_files.likeness import ANY_LIKENESS, likeness, signs_of_deleting
from canarium.scenario_files.replies import scalars, shown
from canarium.scenario_files.steps import BoundStep
from canarium.scenario_files.templates import Values, fill_text, is_configured, variables
from canarium.scenario_files.writes import is_credential, outline
from canarium.scenarios.finding import Finder
from canarium.scenarios.forms import result_form, says_not_found
from canarium.scenarios.run import Run

_PREFIX, _ID = "stray ", "canarium_id"
_LEFT = (
    f"It made something that `find` does not list, and that is not proven gone. {accounting.REMEDY} "
    "Then run `canarium sweep`. Or remove it by hand and run `canarium leftovers forget`."
)


class _Note(BaseModel):
    """What the leftover keeps of one."""

    model_config = ConfigDict(defer_build=True)

    kind: str
    names: list[str]
    """Digests of the texts with the tag that it was given."""
    is_known: bool
    """It exists and will stay, as the file or a read has shown."""
    id: str | None = None
    """Set once a read at its own address has shown it."""
    as_it_was: str = ""
    """Its likeness before cleanup, which may only soft-delete it."""
    signs: set[str] = set()
    """The signs of deleting that it had when new, which therefore mean something else."""

    def says_deleted(self, data: Any) -> bool:
        return not signs_of_deleting(data) <= self.signs

    def save(self, run: Run, key: str) -> None:
        run.remember(key, self.model_dump_json())


@dataclass(frozen=True)
class Stray:
    extra: accounting.Extra
    write: BoundStep
    reads: dict[str, BoundStep] = field(default_factory=dict)
    """Its `listing` and the `item` at its own address, where the write's path suggests them."""
    verify: BoundStep | None = None
    """A step that reads it, and needs no capture of the run."""

    @cached_property
    def key(self) -> str:
        """Of its note, and of its trail once it has outlasted a cleanup. Editing other steps does not change it."""
        return _PREFIX + digest(*accounting.identity(self.extra.step))

    @property
    def is_waived(self) -> bool:
        return self.extra.step.makes == NOTHING

    def perform(self, run: Run, values: Values) -> Values:
        """Its write. The note comes first, so that it is stored with it."""
        extra, known, heard = self.extra, {**self.write.settings(run), **values}, list[Exchange]()
        names = [
            fill_text(t, known) for t in accounting.tagged_texts(extra.step) if variables(t) <= known.keys()
        ]
        is_known = extra.stands_alone and extra.names_something_new
        note = _Note(kind=extra.kind, names=list(map(digest, names)), is_known=is_known)
        note.save(run, self.key)
        trail = run.state.ledger.trail(extra.kind)
        before = trail.owed
        try:
            values = self.write.perform(run, values, heard.append)
        finally:
            # A PUT without the tag makes sure of the same thing in every run.
            is_new = heard and heard[0].status == 201 and (names or extra.step.method == "POST")
            note.is_known = trail.owed > before and (is_known or (extra.stands_alone and bool(is_new)))
            note.save(run, self.key)
        for item_id in self._possible_ids(values, heard):
            if self._is_it(run, note, data := self._ask(run, "item", values, item_id).data, item_id):
                note.id, note.is_known, note.signs = item_id, True, signs_of_deleting(data)
                note.save(run, self.key)
                break
        return values

    def look_before(self, run: Run, values: Values) -> None:
        """Only a read that has shown the item can show it gone."""
        if (note := _note_at(run, self.key)) is None or run.state.memory.get(self.key):
            return
        if note.id is None and (listed := self._listed(run, note, self._ask(run, "listing", values).data)):
            # Later on, an item may drop out of a listing for many reasons, so this is not stored.
            run.state.memory[self.key] = True
            if not run.state.ledger.leftover.attempts:
                note.signs = signs_of_deleting(listed)
            note.is_known = True
        elif note.id is not None and self.extra.has_removal and not note.as_it_was:
            data = self._ask(run, "item", values, note.id).data
            note.as_it_was = (
                likeness(data, run.tag) if self._is_it(run, note, data, note.id) else ANY_LIKENESS
            )
        note.save(run, self.key)

    def require_gone(self, run: Run, note: _Note, values: Values) -> None:
        patience = Finder.lag if self.reads or self.verify else 0
        is_gone = partial(self._is_gone, run, note, values)
        run.eventually(is_gone, within=patience, hint=f"Step {self.write.name}: {_LEFT}")

    def _is_gone(self, run: Run, note: _Note, values: Values) -> bool:
        if note.id is not None:
            answer = self._ask(run, "item", values, note.id)
            if answer.error:
                return says_not_found(answer.error) or (self.extra.has_removal and not answer.failure)
            is_changed = note.as_it_was not in ("", ANY_LIKENESS, likeness(answer.data, run.tag))
            return note.says_deleted(answer.data) or (is_changed and not result_form(answer.data).alarms)
        if not run.state.memory.get(self.key):
            return self._fails_verify(run, note, values)
        answer = self._ask(run, "listing", values)
        if answer.error:  # The collection may have been a part of the run's item.
            return says_not_found(answer.error) and "tag" in variables(self.extra.step.path or "")
        is_listing = isinstance(answer.data, dict | list) and not result_form(answer.data).alarms
        return is_listing and all(map(note.says_deleted, self._listed(run, note, answer.data)))

    def _fails_verify(self, run: Run, note: _Note, values: Values) -> bool:
        if not (self.verify and run.was_verified):
            return not note.is_known
        try:
            self.verify.perform(run, values)
        except (VerificationFailed, ProviderError) as error:
            run.state.log.excuse()
            is_known = note.is_known or self.key in run.state.ledger.leftover.kinds
            return not is_known or bool(error.mismatch) or says_not_found(error)
        return False

    def _possible_ids(self, values: Values, heard: Sequence[Exchange]) -> list[str]:
        if "listing" not in self.reads:
            return [""] * len(self.reads)
        captured = [shown(values[name]) for name in self.extra.step.captures if not is_credential(name)]
        given = [own_id(part) for exchange in heard for part in (exchange.data, *_children(exchange.data))]
        return [each for each in dict.fromkeys([*captured, *given]) if each and is_keepable(each)][:2]

    def _ask(self, run: Run, read: str, values: Values, item_id: str = "") -> Answer:
        if read not in self.reads:
            return Answer()
        return Address(self.reads[read], self.key, frozenset()).insist(run, {**values, _ID: item_id})

    def _is_it(self, run: Run, note: _Note, data: Any, item_id: str = "") -> bool:
        if not accounting.tagged_texts(self.extra.step):
            return bool(item_id) and own_id(data) == item_id
        is_by_name = "listing" not in self.reads
        return run.tag in str(data) and (
            is_by_name or any(digest(shown(v)) in note.names for v in scalars(data))
        )

    def _listed(self, run: Run, note: _Note, data: Any) -> list[Any]:
        if isinstance(data, list):
            return [entry for entry in data if self._is_it(run, note, entry)]
        return [entry for child in _children(data) for entry in self._listed(run, note, child)]


def strays_of(definition: Definition, steps: Sequence[BoundStep]) -> Iterator[Stray]:
    for extra in accounting.extras(definition):
        write = next(bound for bound in steps if bound.step is extra.step and bound.phase == "exercise")
        known = {
            name for bound in steps if bound.phase in ("login", "locate") for name in bound.step.captures
        }
        reads = {
            name: replace(
                write,
                descriptor_id=f"{write.descriptor_id}.{name}",
                name=f"{write.name}.{name}",
                phase="preview",
                step=step,
            )
            for name, step in _reads_of(extra.step, known).items()
        }
        verify = next((bound for bound in steps if bound.step is extra.verified_by), None)
        yield Stray(
            extra, write, reads, verify if verify and _needs_only(verify.step.written, known) else None
        )


def require_gone(run: Run, strays: Sequence[Stray], values: Values) -> None:
    """Call it once the items that `find` lists have been dealt with.

    A stray whose step is no longer in the file gets a trail too, which keeps the leftover open.
    """
    ledger, in_file, failures = run.state.ledger, {stray.key: stray for stray in strays}, []
    for key in [key for key in ledger.leftover.notes if key.startswith(_PREFIX)]:
        note, stray = _Note.model_validate_json(ledger.leftover.notes[key]), in_file.get(key)
        trail = ledger.leftover.kinds.get(note.kind) if note.kind in run.state.kinds else None
        if not (trail and trail.is_emptied and trail.items_found < trail.writes):
            continue
        is_left = note.is_known or key in ledger.leftover.kinds
        try:
            if stray and not stray.is_waived:
                stray.require_gone(run, note, values)
            is_left &= stray is None
        except NotProvenGone as error:
            is_left = True
            failures.append(error)
        finally:
            # Until then the kind's own trail owes it, and an edit of `items` must not owe it twice.
            if is_left and trail.is_proven_gone:
                ledger.trail(key).sighted = [run.tag]
            elif not is_left:
                ledger.leftover.kinds.pop(key, None)
                if note.is_known:  # Otherwise it may yet land.
                    del ledger.leftover.notes[key]
    if failures:
        raise failures[0]


def _note_at(run: Run, key: str) -> _Note | None:
    return _Note.model_validate_json(text) if (text := run.recall(key)) else None


def _reads_of(write: Step, known: set[str]) -> dict[str, Step]:
    """Of the write's query only settings are kept, since the rest may be a command."""
    is_known = partial(_needs_only, known=known)
    path = (write.path or "").partition("?")[0]
    if write.makes or DELETES.search(outline(write)) or not is_known(path):
        return {}
    paths = {"item": path} if accounting.writes_by_name(write) else {}
    if accounting.adds_to_a_collection(write):
        collection = path.rstrip("/").removesuffix(".json")
        paths = {"listing": path, "item": f"{collection}/${{{_ID}}}{path.removeprefix(collection)}"}
    query = {k: v for k, v in (write.query or {}).items() if variables(v) - {"tag"} and is_known(v)}
    headers = {
        key: value
        for key, value in (write.headers or {}).items()
        if is_known(value) and not key.lower().startswith(("if-", "content-", "x-http-method"))
    }
    shared = {"tool": write.tool, "query": query, "headers": headers}
    return {name: Step.model_validate({"get": place, **shared}) for name, place in paths.items()}


def _needs_only(value: object, known: set[str]) -> bool:
    return all(is_configured(name) or name in ("tag", *known) for name in variables(value))


def _children(data: Any) -> list[Any]:
    return list(data.values()) if isinstance(data, dict) else []
