"""What an exercise makes besides the items that its file finds. Canarium cannot remove it, but does not pass over it.

Where it can be read, that decides. Otherwise the file does, and only if it leaves no doubt. In doubt
the run passes, and stays on record as unlisted.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from pydantic import BaseModel, ConfigDict

from canarium.digests import digest
from canarium.errors import NotProvenGone, ProviderError, VerificationFailed
from canarium.evidence.verdicts import Phase
from canarium.scenario_files import accounting
from canarium.scenario_files.addresses import Address, Answer
from canarium.scenario_files.aiming import own_id
from canarium.scenario_files.exchanges import Exchange
from canarium.scenario_files.format import NOTHING, Definition
from canarium.scenario_files.identity import is_keepable
from canarium.scenario_files.likeness import signs_of_deleting, states_in
from canarium.scenario_files.replies import scalars, shown
from canarium.scenario_files.steps import BoundStep
from canarium.scenario_files.stray_reads import ITEM_ID, Reads, reads_of
from canarium.scenario_files.templates import Values, fill_text, variables
from canarium.scenario_files.writes import is_credential
from canarium.scenarios.finding import Finder
from canarium.scenarios.forms import holds_tag, refusal_form, result_form, says_not_found
from canarium.scenarios.run import Run

_PREFIX = "stray "
_LEFT = (
    f"It made something that `find` does not list, and that is not proven gone. {accounting.REMEDY} "
    "Then run `canarium sweep`. Or remove it by hand and run `canarium leftovers forget`."
)


class _Note(BaseModel):
    """What the leftover keeps of one."""

    model_config = ConfigDict(defer_build=True)

    kind: str
    names: list[str]
    """Digests of the texts with the tag that it was given, in lower case."""
    is_owed: bool
    """It counts as left until a read shows it gone."""
    id: str | None = None
    """Set once a read at its own address has shown it."""
    signs: list[str] = []
    """The signs of deleting that it had when first seen, which therefore mean something else."""
    states: str = ""

    def see(self, data: Any) -> None:
        self.is_owed, self.signs, self.states = True, sorted(signs_of_deleting(data)), states_in(data)

    def save(self, run: Run, key: str) -> None:
        run.remember(key, self.model_dump_json())


@dataclass(frozen=True)
class Stray:
    extra: accounting.Extra
    write: BoundStep
    reads: Reads

    @cached_property
    def key(self) -> str:
        """Of its note, and of its trail once it has outlasted a cleanup."""
        return _PREFIX + accounting.key_of(self.extra.step)

    @property
    def is_waived(self) -> bool:
        return self.extra.step.makes == NOTHING

    @property
    def own_reads(self) -> list[BoundStep]:
        """Those that are no steps of the file."""
        return [read for read in (self.reads.item, self.reads.listing) if read]

    def perform(self, run: Run, values: Values) -> Values:
        """Its write. The note comes first, so that it is stored with it."""
        extra, known, heard = self.extra, {**self.write.settings(run), **values}, list[Exchange]()
        templates = (text for text in accounting.tagged_texts(extra.step) if variables(text) <= known.keys())
        names = [digest(fill_text(text, known).lower()) for text in templates]
        # A write without an answer may land after whatever would have removed it.
        note = _Note(kind=extra.kind, names=names, is_owed=extra.names_something_new)
        note.save(run, self.key)
        trail = run.state.ledger.trail(extra.kind)
        unanswered = trail.unanswered
        try:
            values = self.write.perform(run, values, heard.append)
        finally:
            if trail.unanswered == unanswered:
                is_made = any(extra.names_something_new or each.status == 201 for each in heard)
                note.is_owed = is_made and extra.stands_alone
                note.save(run, self.key)
        run.state.memory[f"{self.key} IDs"] = self._possible_ids(values, heard)
        run.state.memory[f"{self.key} captures"] = {name: values[name] for name in extra.step.captures}
        self._seek(run, note, values)
        return values

    def note_verified(self, run: Run, bound: BoundStep, data: Any) -> None:
        if bound is self.reads.verify and (text := run.recall(self.key)):
            note = _Note.model_validate_json(text)
            note.signs = sorted({*note.signs, *signs_of_deleting(data)})
            note.save(run, self.key)

    def look_before(self, run: Run, values: Values) -> None:
        """Only a listing that has shown the item can show it gone."""
        if run.state.memory.get(f"{self.key} listed") or not (text := run.recall(self.key)):
            return
        note = _Note.model_validate_json(text)
        if note.id is None and (
            listed := self._listed(run, note, self._ask(run, self.reads.listing, values).data)
        ):
            # Later on, an item may drop out of a listing for many reasons, so this is not stored.
            run.state.memory[f"{self.key} listed"] = True
            if not note.states:
                note.see(listed[0])
                note.save(run, self.key)

    def require_gone(self, run: Run, note: _Note, values: Values) -> None:
        is_gone = partial(self._is_gone, run, note, values)
        for _ in range(2):  # On two connections, since one stale answer must not pass for absence.
            run.eventually(
                is_gone, within=Finder.lag * any(self.reads), hint=f"Step {self.write.name}: {_LEFT}"
            )
            if not note.is_owed:
                return

    def _seek(self, run: Run, note: _Note, values: Values) -> None:
        """Learn by which ID it can be read."""
        for item_id in run.state.memory.get(f"{self.key} IDs", ()) if note.id is None else ():
            data = self._ask(run, self.reads.item, values, item_id).data
            may_be_deleted = run.phase is Phase.CLEANUP and signs_of_deleting(data)
            if self._is_it(run, note, data) and not may_be_deleted:
                note.id = item_id
                note.see(data)
                note.save(run, self.key)
                return

    def _is_gone(self, run: Run, note: _Note, values: Values) -> bool:
        self._seek(run, note, values)
        if note.id is not None and (read := self.reads.item):
            answer = self._ask(run, read, values, note.id)
            if answer.manner:
                return self._denies(run, read, answer)
            return not holds_tag(str(answer.data), run.tag) or self._is_soft_deleted(note, answer.data)
        if run.state.memory.get(f"{self.key} listed"):
            answer = self._ask(run, self.reads.listing, values)
            if answer.error:  # The collection may have been a part of the run's item.
                return says_not_found(answer.error) and "tag" in variables(self.extra.step.path or "")
            is_listing = isinstance(answer.data, dict | list) and not result_form(answer.data).alarms
            return is_listing and all(
                self._is_soft_deleted(note, e) for e in self._listed(run, note, answer.data)
            )
        return self._fails_verify(run, note, values)

    def _denies(self, run: Run, read: BoundStep, answer: Answer) -> bool:
        self._address(read).require_telling(run, answer)
        if not (answer.error and answer.error.status == 404):
            return True
        # No search backs this read up, so a gateway's 404 must be told from the service's.
        form = " ".join(sorted(refusal_form(answer.error).marks))
        return run.state.denials.setdefault(f"404 {self.key}", form) == form

    def _is_soft_deleted(self, note: _Note, data: Any) -> bool:
        has_new_sign = not signs_of_deleting(data) <= set(note.signs)
        return has_new_sign or (self.extra.has_removal and states_in(data) != note.states)

    def _fails_verify(self, run: Run, note: _Note, values: Values) -> bool:
        values = {**run.state.memory.get(f"{self.key} captures", {}), **values}
        lost = set(self.extra.step.captures) - values.keys()
        if not (self.reads.verify and run.was_verified) or lost & variables(self.reads.verify.step.written):
            return not note.is_owed
        heard: list[Exchange] = []
        try:
            self.reads.verify.perform(run, values, heard.append)
        except (VerificationFailed, ProviderError) as error:
            run.state.log.excuse()
            return not note.is_owed or bool(error.mismatch) or says_not_found(error)
        if not self.reads.verify.step.each and not signs_of_deleting(heard[0].data) <= set(note.signs):
            return True
        note.is_owed = True
        note.save(run, self.key)
        return False

    def _possible_ids(self, values: Values, heard: Sequence[Exchange]) -> list[str]:
        if not accounting.adds_to_a_collection(self.extra.step):
            return [""]
        captured = [shown(values[name]) for name in self.extra.step.captures if not is_credential(name)]
        given = [own_id(part) for exchange in heard for part in (exchange.data, *_children(exchange.data))]
        return [each for each in dict.fromkeys([*captured, *given]) if each and is_keepable(each)][:2]

    def _address(self, read: BoundStep) -> Address:
        return Address(read, self.key, frozenset())

    def _ask(self, run: Run, read: BoundStep | None, values: Values, item_id: str = "") -> Answer:
        return self._address(read).insist(run, {**values, ITEM_ID: item_id}) if read else Answer()

    def _is_it(self, run: Run, note: _Note, data: Any) -> bool:
        """A stranger's may quote the tag, but is not at an address with the tag in it."""
        has_its_name = (digest(shown(value).lower()) in note.names for value in scalars(data))
        return holds_tag(str(data), run.tag) and (
            accounting.writes_by_name(self.extra.step) or any(has_its_name)
        )

    def _listed(self, run: Run, note: _Note, data: Any) -> list[Any]:
        if isinstance(data, list):
            return [entry for entry in data if self._is_it(run, note, entry)]
        return [entry for child in _children(data) for entry in self._listed(run, note, child)]


def strays_of(definition: Definition, steps: Sequence[BoundStep]) -> Iterator[Stray]:
    """What has no tag may be meant to stay, as a channel that is opened anew in each run."""
    for extra in accounting.extras(definition):
        if accounting.tagged_texts(extra.step):
            write = next(bound for bound in steps if bound.step is extra.step)
            yield Stray(extra, write, reads_of(extra, write, steps))


def require_gone(run: Run, strays: Sequence[Stray], values: Values) -> None:
    """Call it once the items that `find` lists have been dealt with.

    A stray whose step is no longer in the file gets a trail too, which keeps the leftover open.
    """
    leftover, in_file, failures = run.state.ledger.leftover, {stray.key: stray for stray in strays}, []
    for key in [key for key in leftover.notes if key.startswith(_PREFIX)]:
        note, stray = _Note.model_validate_json(leftover.notes[key]), in_file.get(key)
        trail = leftover.kinds.get(note.kind) if note.kind in run.state.kinds else None
        if not (trail and trail.is_emptied and trail.items_found < trail.writes):
            continue
        try:
            if stray and not stray.is_waived:
                stray.require_gone(run, note, values)
            if stray and note.is_owed:
                note.is_owed = False
                del leftover.notes[key]
                leftover.kinds.pop(key, None)
        except NotProvenGone as error:
            failures.append(error)
        finally:
            # Until then the kind's own trail owes it, and an edit of `items` must not owe it twice.
            if note.is_owed and trail.is_proven_gone:
                run.state.ledger.trail(key).sighted = [run.tag]
    if failures:
        raise failures[0]


def _children(data: Any) -> list[Any]:
    return list(data.values()) if isinstance(data, dict) else []
