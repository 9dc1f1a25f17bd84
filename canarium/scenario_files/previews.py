"""Reading the address that cleanup deletes, where no step of verify can read the item by its ID.

Before the delete it shows whose item is there, and afterwards whether it still is. The file does not say that the
address can be read, so only a reply like a listed entry counts, and no other stands in the way of a pass.
"""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from canarium.digests import digest
from canarium.errors import (
    ActionError,
    AuthenticationFailed,
    PermissionDenied,
    ProviderError,
    RateLimited,
    TimedOut,
    UnexpectedReply,
    Unreachable,
)
from canarium.scenario_files import identity
from canarium.scenario_files.aiming import DELETES, own_id
from canarium.scenario_files.exchanges import Exchange
from canarium.scenario_files.format import Removal, Step
from canarium.scenario_files.reading_back import likeness
from canarium.scenario_files.replies import matches, scalars, shown
from canarium.scenario_files.steps import BoundStep
from canarium.scenario_files.templates import Values, variables
from canarium.scenarios.finding import Presence
from canarium.scenarios.forms import holds_tag, says_not_found
from canarium.scenarios.run import Run

_FRESH = "canarium_fresh"
"""A query value that no cache has seen. As an empty list it is not sent."""
_LIKENESS = "as it was"
_REFUSALS = (AuthenticationFailed, PermissionDenied, ProviderError, UnexpectedReply, Unreachable)


def preview_of(removal: Removal) -> Step | None:
    """A GET of the address that cleanup deletes, if `find` chooses that address."""
    find, cleanup = removal.steps("find"), removal.steps("cleanup")
    if not (find and isinstance(find[-1].where, dict)):
        return None
    later = {name for step in cleanup for name in step.captures}
    for step in cleanup:
        is_aimed = variables((step.path or "").partition("?")[0]) & set(find[-1].captures)
        if step.method == "DELETE" and is_aimed and not DELETES.search(shown([step.path, step.query])):
            headers = {
                name: value
                for name, value in (step.headers or {}).items()
                if not (
                    name.lower().startswith(("if-", "content-", "x-http-method")) or variables(value) & later
                )
            }
            if not variables([step.path, step.query]) & later:
                query = {**(step.query or {}), "canarium": f"${{{_FRESH}}}"}
                keys = {"tool": step.tool, "query": query, "headers": headers, "where": find[-1].where}
                return Step.model_validate({"get": step.path, **keys})
    return None


@dataclass(frozen=True)
class Preview:
    """Its leftover notes the address and how the item looked, that it stayed, and that a read stalled."""

    bound: BoundStep
    listed: set[str]
    """What `find` captures of each item."""

    def presence(self, run: Run, values: Values) -> Presence | None:
        data, wanted = self._read(run, values), self.bound.wanted(run, values)
        entries = [entry for entry in _unwrapped(data) if wanted.keys() <= entry.keys()]
        if any(matches(wanted, entry) for entry in entries):
            self._note(run, values, data)
            return Presence.THERE
        return Presence.CHANGED if entries and not holds_tag(shown(data), run.tag) else None

    def is_gone(self, run: Run, values: Values) -> bool | None:
        """False if the address still shows what it did before the delete. None if it does not say."""
        kept = identity.kept_in(note, run.tag) if (note := run.recall(self._key("address"))) else {}
        if not {_LIKENESS, *self._needed} <= kept.keys():
            return None
        # Our own read before the delete may have put the item in a cache.
        for fresh in ("", secrets.token_hex(4)):
            data = self._read(run, {**values, **kept}, fresh)
            if isinstance(data, ActionError) and says_not_found(data):
                return True
            if data is None or isinstance(data, ActionError):
                return False if run.recall(self._key("stayed")) else None
            if _likeness(data, run.tag) != kept[_LIKENESS]:
                return None
        run.remember(self._key("stayed"), "yes")
        return False

    def _read(self, run: Run, values: Values, fresh: str = "") -> Any:
        """The reply's data, or the service's refusal. None once a read has stalled, since the next might too."""
        if run.recall(self._key("stalled")) and not run.recall(self._key("stayed")):
            return None
        heard: list[Exchange] = []
        try:
            self.bound.perform(run, {**values, _FRESH: fresh or []}, heard.append)
        except _REFUSALS as refusal:
            run.state.log.excuse()
            return refusal
        except (RateLimited, TimedOut):
            run.remember(self._key("stalled"), "yes")
            raise
        return heard[0].data

    def _note(self, run: Run, values: Values, data: Any) -> None:
        # Outside the path, a capture may be a key to the item rather than its ID, and is not to be stored.
        is_public = self._needed <= variables((self.bound.step.path or "").partition("?")[0])
        kept = {name: values[name] for name in self._needed}
        if is_public and identity.is_keepable(kept):
            note = identity.item_id(kept | {_LIKENESS: _likeness(data, run.tag)}, run.tag)
            run.remember(self._key("address"), note)

    @property
    def _needed(self) -> set[str]:
        return variables(self.bound.step.request) & self.listed

    def _key(self, what: str) -> str:
        return f"{what} {self.bound.kind}"


def _likeness(data: Any, tag: str) -> str:
    """With its numbers, any of which may be how this service marks a delete."""
    numbers = [value for value in scalars(data) if isinstance(value, int | float)]
    return digest(likeness(data, tag), shown(numbers))


def _unwrapped(data: Any) -> Iterator[dict[str, Any]]:
    """The reply, and what it holds if it is an envelope such as `{"data": {…}}`."""
    if isinstance(data, dict):
        yield data
        yield from (child for child in data.values() if isinstance(child, dict) and not own_id(data))
