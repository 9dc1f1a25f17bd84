"""Reading the address that cleanup deletes, where no step of verify can read the item by its ID.

Before the delete it shows whose item is there, and afterwards whether it still is. The file does not say that the
address can be read, so until it has shown the item, no failure of it stands in the way of a pass.
"""

import re
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from canarium.digests import digest
from canarium.scenario_files.addresses import Address, Answer, unused_tag
from canarium.scenario_files.aiming import DELETES, own_id
from canarium.scenario_files.format import Removal, Step
from canarium.scenario_files.identity import is_keepable
from canarium.scenario_files.likeness import ANY_LIKENESS, likeness, numbers_in, says_deleted
from canarium.scenario_files.replies import matches, shown
from canarium.scenario_files.templates import PLACEHOLDER, Values, variables
from canarium.scenario_files.writes import headers_for_a_read, is_credential, outline
from canarium.scenarios.finding import Presence
from canarium.scenarios.forms import holds_tag, says_not_found
from canarium.scenarios.run import Run

_FRESH = "canarium_fresh"
"""A query value that no cache has seen. As an empty list it is not sent."""
_PLACE = re.compile(r"(id|name|path|number|slug|project|folder|parent|bucket|namespace)s?$", re.IGNORECASE)


def preview_of(removal: Removal) -> Step | None:
    """A GET of the address that cleanup deletes, if `find` or the tag chooses that address."""
    find, cleanup = removal.steps("find"), removal.steps("cleanup")
    later = {name for step in cleanup for name in step.captures}
    listed = {name for step in find if step.each or step.missing for name in step.captures}
    for step in cleanup:
        if not find or step.method != "DELETE" or DELETES.search(outline(step)):
            continue
        if not find[-1].each and outline(step) == outline(find[-1]):
            continue
        address = _address_of(step, later, listed)
        in_path = variables(address["get"].partition("?")[0])
        is_aimed = variables([address["get"], address["query"]]) & {"tag", *find[-1].captures}
        if is_aimed and not in_path & later:
            where = {"where": find[-1].where} if isinstance(find[-1].where, dict) else {}
            return Step.model_validate({"tool": step.tool, **address, **where})
    return None


def _address_of(delete: Step, later: set[str], listed: set[str]) -> dict[str, Any]:
    """It leaves out verbs, keys, and revisions, which would show a past state."""
    path, _, inline = (delete.path or "").partition("?")

    def is_address(key: str, value: object) -> bool:
        used = variables(value)
        extra = used & listed - variables(path)
        is_place = (not is_credential(name) and (_PLACE.search(name) or _PLACE.search(key)) for name in extra)
        return all(is_place) and not used & later

    def is_kept(key: str, value: object) -> bool:
        return is_address(key, value) and not DELETES.search(PLACEHOLDER.sub("", shown([key, value])))

    pairs = "&".join(pair for pair in inline.split("&") if pair and is_kept(pair.partition("=")[0], pair))
    query = {key: value for key, value in (delete.query or {}).items() if is_kept(key, value)}
    headers = {key: value for key, value in headers_for_a_read(delete).items() if is_address(key, value)}
    query["canarium"] = f"${{{_FRESH}}}"
    return {"get": f"{path}?{pairs}" if pairs else path, "query": query, "headers": headers}


@dataclass(frozen=True)
class Preview:
    """Its leftover notes, for each address that has shown an item, how that item looked."""

    address: Address

    def presence(self, run: Run, values: Values, *, is_untouched: bool) -> Presence | None:
        """Only a reply like a listed entry says whose item it is: a stranger's may quote the tag."""
        data = self.address.insist(run, {**values, _FRESH: []}).data
        wanted, key = self.address.bound.wanted(run, values), self._key(values)
        entries = [entry for entry in _unwrapped(data) if wanted and wanted.keys() <= entry.keys()]
        is_ours = any(matches(wanted, entry) for entry in entries)
        is_shown = is_ours or holds_tag(shown(data), run.tag)
        if is_untouched and (is_shown or run.recall(key)):
            run.remember(key, f"{likeness(data, run.tag)} {numbers_in(data)}" if is_shown else ANY_LIKENESS)
        if is_ours:
            return Presence.THERE if self._shows(run, values, data) else Presence.EDITED
        return Presence.CHANGED if entries and self._in_path and not is_shown else None

    def storable(self, values: Values, item_id: str | None) -> Values:
        """The captures in its address, or none if one may be a key to the item and not its ID."""
        address = {name: values[name] for name in self.address.ids}
        is_public = all(
            (name in self._in_path and not is_credential(name)) or shown(value) == item_id
            for name, value in address.items()
        )
        return address if is_public and is_keepable(address) else {}

    def learn_none(self, run: Run, values: Values) -> None:
        if run.recall(self._key(values)):
            self.address.learn_none(run, {**values, _FRESH: []})

    def is_gone(self, run: Run, values: Values) -> bool | None:
        """False if the address still shows the item as it did before the delete. None if it does not say."""
        as_it_was = run.recall(self._key(values)) or ""
        first = self.address.ask(run, {**values, _FRESH: []}, is_extra=not as_it_was)
        if as_it_was:
            self.address.require_telling(run, first)
        if first.error:
            return bool(as_it_was and says_not_found(first.error)) or None
        if not self._shows(run, values, first.data):
            self.address.note_soft_delete(run, first.data, as_it_was)
            return None
        # Our own read before the delete may have put the item in a cache. Some servers refuse the added query.
        second = self.address.ask(run, {**values, _FRESH: secrets.token_hex(4)}, is_extra=True)
        if second.error and says_not_found(second.error):
            return True
        last = first if second.error else second
        (looks, _, before), then, now = (
            as_it_was.partition(" "),
            numbers_in(first.data),
            numbers_in(last.data),
        )
        is_counting, is_kept = before != then != now, self.address.is_no_soft_delete(run, last.data, looks)
        is_marked = before not in ("", now) and not (is_counting or is_kept)
        if is_marked or not self._shows(run, values, last.data):
            self.address.note_soft_delete(run, last.data, looks)
            return None
        if self._repeats_any_name(run, {**values, _FRESH: []}, last):
            return None
        run.remember(self._key(values), as_it_was or ANY_LIKENESS)
        return False

    @property
    def _in_path(self) -> set[str]:
        return variables((self.address.bound.step.path or "").partition("?")[0]) & self.address.ids

    def _shows(self, run: Run, values: Values, data: Any) -> bool:
        """Whether it is the item, and not soft-deleted by any word in it."""
        as_it_was = (run.recall(self._key(values)) or ANY_LIKENESS).partition(" ")[0]
        if as_it_was == ANY_LIKENESS and holds_tag(shown(data), run.tag) and not says_deleted(data, ""):
            return True
        return likeness(data, run.tag) == as_it_was or self.address.is_no_soft_delete(run, data, as_it_was)

    def _repeats_any_name(self, run: Run, values: Values, answer: Answer) -> bool:
        names = {"tag", *self.address.ids} & variables(self.address.bound.step.request)
        if not any(run.tag in shown(values[name]) for name in names):
            return False
        echo = self.address.ask(run, self.address.unused(values), is_extra=True)
        return likeness(echo.data, unused_tag(run.tag)) == likeness(answer.data, run.tag)

    def _key(self, values: Values) -> str:
        return f"seen {self.address.kind} at {digest(*(shown(values[n]) for n in sorted(self.address.ids)))}"


def _unwrapped(data: Any) -> Iterator[dict[str, Any]]:
    """The reply, and what it holds if it is an envelope such as `{"data": {…}}`."""
    if isinstance(data, dict):
        yield data
        yield from (child for child in data.values() if isinstance(child, dict) and not own_id(data))
