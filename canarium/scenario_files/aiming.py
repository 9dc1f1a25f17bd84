"""Reading the address that cleanup deletes, where no step of verify can read the item by its ID.

Before the delete it shows whose item is there, and afterwards whether it still is.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from canarium.errors import (
    AuthenticationFailed,
    PermissionDenied,
    ProviderError,
    RateLimited,
    UnexpectedReply,
    Unreachable,
)
from canarium.scenario_files import identity
from canarium.scenario_files.exchanges import Exchange
from canarium.scenario_files.format import Removal, Step
from canarium.scenario_files.reading_back import likeness, presence_of
from canarium.scenario_files.replies import matches, shown
from canarium.scenario_files.steps import BoundStep
from canarium.scenario_files.templates import Values, variables
from canarium.scenarios.finding import Presence
from canarium.scenarios.forms import holds_tag
from canarium.scenarios.run import Run

_RELATED_ID = re.compile(
    r"(user|owner|author|creator|created_?by|reporter|assignee|sender|account|org|organi[sz]ation|workspace"
    r"|parent|project|team|group|repo|repository|channel|folder)[._]?id$",
    re.IGNORECASE,
)
_DELETES = re.compile(r"delete|remove|destroy|purge", re.IGNORECASE)
"""A service that has the verb in the address may act on it whatever the method."""
_LIKENESS = "as it was"


def preview_of(removal: Removal) -> Step | None:
    """A GET of the address that cleanup deletes, if `find` chooses that address."""
    find, cleanup = removal.steps("find"), removal.steps("cleanup")
    if not (find and isinstance(find[-1].where, dict)):
        return None
    later = {name for step in cleanup for name in step.captures}
    for step in cleanup:
        is_aimed = variables((step.path or "").partition("?")[0]) & set(find[-1].captures)
        if step.method == "DELETE" and is_aimed and not _DELETES.search(shown([step.path, step.query])):
            headers = {
                name: value
                for name, value in (step.headers or {}).items()
                if not (
                    name.lower().startswith(("if-", "content-", "x-http-method")) or variables(value) & later
                )
            }
            if not variables([step.path, step.query]) & later:
                keys = {"tool": step.tool, "query": step.query, "headers": headers, "where": find[-1].where}
                return Step.model_validate({"get": step.path, **keys})
    return None


@dataclass(frozen=True)
class Preview:
    """The file does not say that this address can be read, so only a reply like a listed entry counts."""

    bound: BoundStep
    listed: set[str]
    """What `find` captures of each item."""

    def presence(self, run: Run, values: Values) -> Presence | None:
        heard: list[Exchange] = []
        try:
            self.bound.perform(run, values, heard.append)
        except (AuthenticationFailed, PermissionDenied, ProviderError, UnexpectedReply, Unreachable):
            run.state.log.excuse()
            return None
        wanted, data = self.bound.wanted(run, values), heard[0].data
        entries = [entry for entry in _unwrapped(data) if wanted.keys() <= entry.keys()]
        if any(matches(wanted, entry) for entry in entries):
            self._note(run, values, data)
            return Presence.THERE
        return Presence.CHANGED if entries and not holds_tag(shown(data), run.tag) else None

    def look_before_delete(self, run: Run, values: Values) -> None:
        """Only once, so that an address that hangs cannot keep the item from being deleted."""
        if run.recall(self._key) is None:
            run.remember(self._key, "")
            try:
                self.presence(run, values)
            except RateLimited:
                run.state.log.excuse()

    def shows_item(self, run: Run, values: Values) -> bool:
        """Whether the address still shows what it did before the delete."""
        kept = identity.kept_in(note, run.tag) if (note := run.recall(self._key)) else {}
        if not {_LIKENESS, *self._needed} <= kept.keys():
            return False
        return presence_of(self.bound, run, {**values, **kept}, kept[_LIKENESS]) is Presence.THERE

    def _note(self, run: Run, values: Values, data: Any) -> None:
        # Outside the path, a capture may be a key to the item rather than its ID, and is not to be stored.
        is_public = self._needed <= variables((self.bound.step.path or "").partition("?")[0])
        kept = {name: values[name] for name in self._needed}
        if is_public and identity.is_keepable(kept) and not run.recall(self._key):
            run.remember(self._key, identity.item_id(kept | {_LIKENESS: likeness(data, run.tag)}, run.tag))

    @property
    def _needed(self) -> set[str]:
        return variables(self.bound.step.request) & self.listed

    @property
    def _key(self) -> str:
        return f"address {self.bound.kind}"


def names_a_relation(entry: Any, sources: Mapping[str, str], values: Values, tag: str) -> bool:
    """Whether each capture, given with its JMESPath, is the ID of the entry's owner, its project or the like."""

    def is_foreign(name: str, source: str) -> bool:
        if not (related := _RELATED_ID.search(source)):
            return False
        return shown(values[name]) != own and not holds_tag(shown(entry.get(related[1])), tag)

    own = _own_id(entry)
    return bool(own and sources) and all(is_foreign(name, source) for name, source in sources.items())


def _own_id(entry: Any) -> str | None:
    fields = entry.items() if isinstance(entry, dict) else ()
    return next((shown(value) for key, value in fields if key.lower() in ("id", "_id")), None)


def _unwrapped(data: Any) -> Iterator[dict[str, Any]]:
    """The reply, and what it holds if it is an envelope such as `{"data": {…}}`."""
    if isinstance(data, dict):
        yield data
        yield from (child for child in data.values() if isinstance(child, dict) and not _own_id(data))
