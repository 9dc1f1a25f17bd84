"""Which destinations a notice is for, and which of them still lack it."""

from collections.abc import Sequence
from functools import cached_property

from canarium.alerts.destinations import Destination, destinations
from canarium.alerts.routes import Router
from canarium.config.document import Config
from canarium.digests import digest
from canarium.evidence.notices import Attempts, Notice, NoticeKind

_UNTRIED = Attempts()


class Post:
    """By today's config. Any part of it raises `ConfigError` if `[notify]` cannot be used."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self._router = Router(config)

    @cached_property
    def destinations(self) -> list[Destination]:
        return destinations(self.config)

    def has_addressee(self, notice: Notice) -> bool:
        """Mostly answered without loading Apprise, which a report should not wait for."""
        return bool(self._urls(notice) or (notice.kind.closes and self._addressees(notice)))

    def owed(self, destination: Destination, notices: Sequence[Notice]) -> list[Notice]:
        return [
            notice
            for notice in notices
            if self._is_for(destination, notice)
            and not attempts_at(notice, destination).delivered
            and not self._is_set_aside(notice, destination)
        ]

    def is_done(self, notice: Notice) -> bool:
        addressees = self._addressees(notice) if notice.attempts else []
        return bool(addressees) and all(attempts_at(notice, each).delivered for each in addressees)

    def _addressees(self, notice: Notice) -> list[Destination]:
        return [destination for destination in self.destinations if self._is_for(destination, notice)]

    def _urls(self, notice: Notice) -> frozenset[str]:
        kind = notice.kind if notice.kind is NoticeKind.RECOVERED else notice.topic
        return self._router.urls(kind, notice.subject, notice.profile)

    def _is_for(self, destination: Destination, notice: Notice) -> bool:
        if destination.url in self._urls(notice):
            return True
        if not notice.kind.closes:
            return False
        if destination.url in self._router.urls(notice.topic, notice.subject, notice.profile):
            return (
                destination.is_pager
            )  # Its route leaves recoveries out, but its incident must not stay open.
        return destination.key in notice.opened_at

    def _is_set_aside(self, notice: Notice, destination: Destination) -> bool:
        # The URL that replaces one must not get its old regression, whose recovery has been sent and forgotten.
        return any(
            key == destination.key or all(key != each.key for each in self.destinations)
            for key, attempts in notice.attempts.items()
            if attempts.set_aside
        )


def attempts_at(notice: Notice, destination: Destination) -> Attempts:
    if not notice.attempts:
        return _UNTRIED
    # 0.1.0 signed for all of a URL's targets at once.
    return notice.attempts.get(destination.key) or notice.attempts.get(digest(destination.url)) or _UNTRIED
