"""From one page of a listing to the request for the next."""

from dataclasses import dataclass, field
from typing import Any

from canarium.errors import UnexpectedReply
from canarium.scenario_files.exchanges import Exchange
from canarium.scenario_files.format import NextHeader, Step
from canarium.scenario_files.replies import is_empty, pick, shown
from canarium.scenario_files.templates import Values, variables

MAX_PAGES = 1000
FIRST_COUNTS = {"page": 1, "offset": 0}


@dataclass
class Pager:
    """Where a listing has got to."""

    step: Step
    known: Values
    position: dict[str, Any] = field(init=False)
    """The `${page}` and `${offset}`, or the `${cursor}`, of the request to make."""
    link: tuple[str, str] | None = None
    """Or else the link to follow, and the URL of the reply that gave it."""
    _visited: set[str] = field(default_factory=set)
    _turns: int = 0
    _entries: list[Any] | None = None

    def __post_init__(self) -> None:
        used = variables(self.step.request)
        self.position = {n: first for n, first in FIRST_COUNTS.items() if n in used and n not in self.known}
        self._counts = bool(self.position)
        self._has_cursor = "cursor" in used

    @property
    def may_be_missing(self) -> bool:
        """A page that the service itself pointed to must be there."""
        return self._counts or not self._turns

    @property
    def has_counted(self) -> bool:
        return self._counts and bool(self._turns)

    def repeats(self, entries: list[Any] | None) -> bool:
        """Asked for a page past the end, some services give the last one again."""
        return self._counts and not self.step.next and bool(entries) and entries == self._entries

    def turn(self, exchange: Exchange, entries: list[Any]) -> bool:
        """Move on to the next page, if there is one."""
        following = self._following(exchange, entries)
        if is_empty(following) or following is False:
            return False
        self._turns, self._entries = self._turns + 1, entries
        if self._turns >= MAX_PAGES or (not self._counts and shown(following) in self._visited):
            hint = f"The pages repeat, or number more than {MAX_PAGES:,}. Narrow the listing with ${{tag}}."
            raise UnexpectedReply(hint)
        if self._counts:
            strides = {"page": 1, "offset": len(entries)}
            self.position = {name: count + strides[name] for name, count in self.position.items()}
            return True
        if following is True or not (self._has_cursor or isinstance(following, str)):
            hint = (
                "`next` must point at the next page's URL, or at a cursor that the step sends as ${cursor}."
            )
            raise UnexpectedReply(hint, detail=shown(exchange.data))
        self._visited.add(shown(following))
        if self._has_cursor:
            self.position = {"cursor": following}
        else:
            self.link = following, str(exchange.url)
        return True

    def _following(self, exchange: Exchange, entries: list[Any]) -> Any:
        source = self.step.next
        if isinstance(source, NextHeader):
            name = source.header.lower()
            return exchange.link if name == "link" else exchange.headers.get(name)
        if source:
            return pick(source, exchange.data, self.known)
        return bool(entries) if self._counts else exchange.link
