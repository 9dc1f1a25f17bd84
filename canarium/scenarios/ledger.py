"""Keeps a run's leftover on record: before each write, and through its cleanup."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial

from sqlmodel import Session

from canarium.clients.deadline import Deadline
from canarium.errors import ActionError, Effect, StoreError
from canarium.evidence.audit import Audit, drop_calls, store_calls
from canarium.evidence.leases import Lease
from canarium.evidence.leftovers import Leftover, close_leftover, save_leftover
from canarium.evidence.store import patiently
from canarium.evidence.trails import Trail
from canarium.evidence.unlisted import keep_unlisted

Change = Callable[[Session], object]


class Ledger:
    """One leftover, changed only under a lease.

    What is learnt waits in memory for the next commit. Each write to the service is preceded by one, so a
    killed process loses only the answer to its last write, and that is as if the answer had never come.
    """

    def __init__(self, lease: Lease, leftover: Leftover, *, is_open: bool) -> None:
        self.leftover = leftover
        self.is_open = is_open
        self.now = lease.store.now
        self.calls: list[Audit] = []
        self.changes: list[Change] = []
        """Other things to store with the next commit."""
        self._lease = lease
        self._may_be_stored = is_open
        self._offered: list[Audit] = []
        """The calls of a commit that failed. It may have been stored although its answer was lost."""

    def trail(self, kind: str) -> Trail:
        if kind not in self.leftover.kinds:
            self.leftover.kinds[kind] = Trail()
        return self.leftover.kinds[kind]

    def close(self, unlisted: Mapping[str, str]) -> None:
        """The run stays on record for the steps in `unlisted`, whose items no search would show."""
        self.is_open = False
        if unlisted:
            self.changes.append(partial(keep_unlisted, leftover=self.leftover, steps=unlisted))

    def commit(self, *more: Change, release: bool = False) -> None:
        self._may_be_stored |= self.is_open
        with self._lease.write(release=release) as session:
            if self.is_open:
                save_leftover(session, self.leftover)
            elif self._may_be_stored:
                close_leftover(session, self.leftover.tag)
            drop_calls(session, self._offered)
            self._offered = list(self.calls)
            store_calls(session, self.calls)
            for change in (*self.changes, *more):
                change(session)
        self._may_be_stored, self._offered, self.calls[:], self.changes[:] = self.is_open, [], [], []

    def commit_if_possible(self, *more: Change) -> None:
        """For what can go ahead without the store. A lost lease still stops it."""
        with suppress(StoreError):
            self.commit(*more)

    @contextmanager
    def writing(self, kind: str | None, deadline: Deadline) -> Iterator[None]:
        """Put a write on record before it is sent, and then its fate. `kind` is None if it creates nothing."""
        was_open, trail = self.is_open, Trail() if kind is None else self.trail(kind)
        self.is_open, self.leftover.written_at = True, self.now()
        trail.unanswered += 1
        try:
            patiently(self.commit, deadline)
        except BaseException:
            self.is_open, trail.unanswered = was_open, trail.unanswered - 1
            raise
        try:
            yield
        except ActionError as error:
            if error.status in (307, 308):
                trail.unanswered, trail.redirected = trail.unanswered - 1, trail.redirected + 1
            elif error.effect is Effect.FINAL:
                trail.unanswered, trail.refused = trail.unanswered - 1, trail.refused + 1
            elif error.effect is Effect.NONE:
                self.is_open, trail.unanswered = was_open, trail.unanswered - 1
            raise
        else:
            trail.unanswered, trail.acknowledged = trail.unanswered - 1, trail.acknowledged + 1
        finally:
            self.leftover.written_at = self.now()
