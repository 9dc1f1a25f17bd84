"""What an exercise makes besides the items that its file finds. Canarium cannot remove it, but does not pass over it.

Where its place can be read, that decides. Otherwise the file does, and only if it leaves no doubt.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from canarium.digests import digest
from canarium.errors import NotProvenGone
from canarium.scenario_files.accounting import (
    REMEDY,
    Extra,
    adds_to_a_collection,
    extras,
    puts_by_name,
    tagged_texts,
)
from canarium.scenario_files.addresses import Address, Answer
from canarium.scenario_files.aiming import DELETES
from canarium.scenario_files.exchanges import Exchange
from canarium.scenario_files.format import Definition, Step
from canarium.scenario_files.likeness import says_deleted
from canarium.scenario_files.replies import scalars, shown
from canarium.scenario_files.steps import BoundStep
from canarium.scenario_files.templates import Values, fill_text, is_configured, variables
from canarium.scenario_files.writes import outline
from canarium.scenarios.finding import Finder
from canarium.scenarios.forms import result_form, says_not_found
from canarium.scenarios.run import Run

_LEFT = (
    f"It made something that `find` does not list, and that is not proven gone. {REMEDY} "
    "Then run `canarium sweep`, or remove it by hand and run `canarium leftovers forget`."
)


@dataclass(frozen=True)
class Stray:
    """Its leftover notes whether the item is surely its own, what names it, and whether a read has shown it."""

    extra: Extra
    write: BoundStep
    read: BoundStep | None

    def perform(self, run: Run, values: Values) -> Values:
        """Its write. The notes come first, so that they are stored with it."""
        known = {**self.write.settings(run), **values}
        names = [fill_text(t, known) for t in tagged_texts(self.extra.step) if variables(t) <= known.keys()]
        run.remember(self._key("names"), " ".join(map(digest, names)))
        self._note(run, is_created=self.extra.names_something_new)
        trail, heard = run.state.ledger.trail(self.extra.kind), list[Exchange]()
        before = trail.owed
        try:
            return self.write.perform(run, values, heard.append)
        finally:
            if trail.owed == before:  # It was refused, or never sent.
                self._note(run, is_created=False)
            elif heard and heard[0].status == 201:
                self._note(run, is_created=True)

    def _note(self, run: Run, *, is_created: bool) -> None:
        run.remember(self._key("made"), "alone" if is_created and self.extra.stands_alone else "perhaps")

    def look_before(self, run: Run, values: Values) -> None:
        """Only a read that has shown the item can show it gone."""
        is_unseen = run.recall(self._key("made")) and not run.recall(self._key("seen"))
        if is_unseen and self.read and self._shows(run, self._ask(run, values).data):
            run.remember(self._key("seen"), "yes")

    def is_gone(self, run: Run, values: Values) -> bool:
        if not run.recall(self._key("seen")):
            return run.recall(self._key("made")) != "alone"
        answer = self._ask(run, values)
        if answer.error:
            return puts_by_name(self.extra.step) and says_not_found(answer.error)
        is_listing = isinstance(answer.data, dict | list) and not result_form(answer.data).alarms
        return is_listing and not self._shows(run, answer.data)

    @property
    def kind(self) -> str:
        """Its trail, once it has outlasted a cleanup. That keeps the leftover open whatever the file becomes."""
        return self._key("left")

    def _ask(self, run: Run, values: Values) -> Answer:
        return Address(self.read, self.kind, frozenset()).insist(run, values) if self.read else Answer()

    def _shows(self, run: Run, data: Any) -> bool:
        if puts_by_name(self.extra.step):
            return run.tag in str(data) and not says_deleted(data)
        names = set((run.recall(self._key("names")) or "").split())
        entries = (entry for entry in _entries(data) if run.tag in str(entry) and not says_deleted(entry))
        return any(
            digest(text) in names for entry in entries for text in scalars(entry) if isinstance(text, str)
        )

    def _key(self, fact: str) -> str:
        return f"{fact} {digest(shown(self.extra.step.request.get(self.extra.step.kind)), self.write.name)}"


def strays_of(definition: Definition, steps: Sequence[BoundStep]) -> Iterator[Stray]:
    for extra in extras(definition):
        write = next(bound for bound in steps if bound.step is extra.step and bound.phase == "exercise")
        known = {
            "tag",
            *(
                name
                for step in definition.steps("locate") + definition.steps("login")
                for name in step.captures
            ),
        }
        read = None
        if step := _read_of(extra.step, known):
            name, descriptor_id = f"{write.name}.preview", f"{write.descriptor_id}.preview"
            read = replace(write, descriptor_id=descriptor_id, name=name, phase="preview", step=step)
        yield Stray(extra, write, read)


def require_gone(run: Run, strays: Sequence[Stray], values: Values) -> None:
    """Call it once the items that `find` lists have been dealt with."""
    leftover, failures = run.state.ledger.leftover, []
    for stray in strays:
        trail = leftover.kinds.get(stray.extra.kind)
        if not (trail and trail.is_proven_gone and trail.items_found < trail.writes):
            continue
        try:
            hint = f"Step {stray.write.name}: {_LEFT}"
            is_gone = partial(stray.is_gone, run, values)
            run.eventually(is_gone, within=Finder.lag if stray.read else 0, hint=hint)
            leftover.kinds.pop(stray.kind, None)
        except NotProvenGone as error:
            run.state.ledger.trail(stray.kind).sighted = [run.tag]
            failures.append(error)
    if failures:
        raise failures[0]


def _read_of(write: Step, known: set[str]) -> Step | None:
    """A GET of the place that it writes to. Of its query only settings are kept, since the rest may be a command."""
    path = (write.path or "").partition("?")[0]
    if not (adds_to_a_collection(write) or puts_by_name(write)) or DELETES.search(outline(write)):
        return None

    def is_known(value: object) -> bool:
        return all(is_configured(name) or name in known for name in variables(value))

    query = {k: v for k, v in (write.query or {}).items() if variables(v) - {"tag"} and is_known(v)}
    headers = {
        key: value
        for key, value in (write.headers or {}).items()
        if is_known(value) and not key.lower().startswith(("if-", "content-", "x-http-method"))
    }
    read = {"tool": write.tool, "get": path, "query": query, "headers": headers}
    return Step.model_validate(read) if is_known(path) and tagged_texts(write) else None


def _entries(data: Any) -> Iterator[Any]:
    if isinstance(data, list):
        yield from data
    elif isinstance(data, dict):
        for child in data.values():
            yield from _entries(child)
