"""Delete what a search shows, never twice and never on doubt, and wait until it shows nothing."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any

from canarium.clients.deadline import Deadline
from canarium.digests import digest
from canarium.errors import ActionError, Effect, LeaseLost, NotProvenGone, TimedOut
from canarium.evidence.trails import Found, Removal, Trail
from canarium.runner.closing import BLIND, RESPELT
from canarium.runner.search import Look, look
from canarium.scenarios.finding import Finder, Item, Presence
from canarium.scenarios.forms import VOID, says_not_found
from canarium.scenarios.moved_tags import has_moved_the_tag
from canarium.scenarios.run import Run

MAX_ROUNDS = 5
"""A delete can make a new item, such as a copy in the trash. One that always does must not go on for ever."""

Pausing = Callable[[], AbstractContextManager[None]]
"""Surrounds the pause before a second look. A sweep spends that time on other leftovers."""

_OTHER_ITEM = (
    "`find` matched the tag, but under an ID that is not this run's item, so nothing was deleted. "
    "Check which field it takes the ID from, then run `canarium sweep`."
)
_READABLE = (
    "The search no longer lists the item, but a read by its ID or name still shows it. Check that the cleanup "
    "deletes it, and that no cache keeps it. If this is how a deleted item looks, say so in an `absent` step."
)
_HALF_REMOVED = (
    "Cleanup stopped between its steps, and `find` no longer lists the item. Make `find` list it in that state too "
    "and run `canarium sweep`, or remove the item by hand and run `canarium leftovers forget`."
)
_VOID = (
    "The search answered 200 without a body, which proves nothing. Look for a broken gateway. If the service does "
    "say 'none' that way, have `find` ask for the tag, or add an `absent` step."
)
_PENDING = "The service accepted the delete and has not finished it. Sweeps will keep looking."


@dataclass
class Remover:
    """One attempt on one kind of item."""

    run: Run
    finder: Finder
    trail: Trail
    budget: Deadline
    """All the time that is left for cleanup, of which the run's own deadline is this attempt's share."""
    delete_patience: float | None
    """In a sweep, how long after a 202 the delete may be repeated. None within the run itself."""
    on_items: Callable[[Look], None]
    require_working: Callable[[Look], None]
    is_settled: bool
    """Whether `settle` has passed, so that an empty search could close a write whose item never showed."""
    pausing: Pausing
    is_deleting: bool = False
    is_confirmed: bool = False
    """A read by ID has clearly agreed with the last empty look."""

    def empty(self) -> Look:
        """Returns the look that showed nothing."""
        tried, doubted = set[str](), set[str]()
        patience, pause, rounds = self._patience(), 0.1, 0
        obstacle: ActionError | None = None
        was_empty = False
        while True:
            try:
                seen = look(self.run, self.finder)
                self._note(seen)
                fresh = [pair for pair in seen.found if pair[0].id not in tried and self._knows_our_item]
                if fresh and rounds < MAX_ROUNDS:
                    tried.update(item.id for item, _ in fresh)
                    doubted |= self._delete_all(fresh)
                    patience, pause, rounds, was_empty = self._patience(), 0.1, rounds + 1, False
                    self.run.reconnect()
                    continue
                obstacle = self._obstacle(seen, doubted)
            except TimedOut:
                # A poll that the deadline caught in flight is no hang: the service had been answering.
                if obstacle and patience.left <= 0:
                    raise self._gave_up(obstacle) from None
                raise
            if obstacle is None and self._needs_second_look and not was_empty:
                was_empty = True
                self.run.reconnect()
                with self.pausing():
                    self.run.deadline.sleep(0.1)
                continue
            was_empty = obstacle is None
            if not (obstacle or self._awaits_an_item):
                return seen
            if patience.left <= 0 or self.run.deadline.left <= pause + 0.1:
                if obstacle:
                    raise self._gave_up(obstacle)
                return seen
            self.run.deadline.sleep(min(pause, max(patience.left, 0)))
            pause = min(pause * 2, max(2, min(self.finder.lag / 20, 5)))
            self.run.reconnect()

    @property
    def _is_sweep(self) -> bool:
        return self.delete_patience is not None

    @property
    def _knows_our_item(self) -> bool:
        return bool(self.trail.matched or not self.trail.sighted)

    @property
    def _needs_second_look(self) -> bool:
        """Where no read by ID gives a second opinion, one stale answer must not pass for absence."""
        trail = self.trail
        may_close = (trail.found and not trail.is_emptied) or (self.is_settled and trail.writes)
        return bool(may_close) and (not self.is_confirmed or self.finder.reading_may_create)

    @property
    def _awaits_an_item(self) -> bool:
        """Whether an empty answer may come from a listing that lags. A sweep comes late enough as it is."""
        trail = self.trail
        if any(found.removal in (Removal.NONE, Removal.IGNORED) for found in trail.found.values()):
            return not (trail.is_emptied or self.is_confirmed)
        if self._is_sweep:
            return False
        is_verified = self.run.was_verified
        return bool(trail.unmatched) or trail.items_found < (1 if is_verified else trail.writes)

    def _has(self, removal: Removal) -> bool:
        return any(found.removal is removal for found in self.trail.found.values())

    def _patience(self) -> Deadline:
        if self._has(Removal.ACCEPTED) and not self._is_sweep:
            self.run.deadline = self.budget
            return self.budget
        # A write that failed is not waited for at length: sweeps go on looking for it.
        is_known = self.trail.found or self.trail.sighted or self.run.was_verified
        return self.run.deadline.within(self.finder.lag if is_known else min(self.finder.lag, Finder.lag))

    def _note(self, seen: Look) -> None:
        trail = self.trail
        for item, _ in seen.found:
            trail.found.setdefault(digest(item.id), Found(is_copy=item.is_copy))
            trail.matched += [known for known in trail.unmatched if known in (item.id, item.known_as)]
        if seen.found:
            trail.is_emptied = False
            self.on_items(seen)

    def _obstacle(self, seen: Look, doubted: set[str]) -> ActionError | None:
        """Why this look does not show the items gone."""
        if any(item.id in doubted or not self._knows_our_item for item, _ in seen.found):
            return NotProvenGone(_OTHER_ITEM)
        if seen.found:
            return NotProvenGone(_PENDING if self._has(Removal.ACCEPTED) else None)
        self.require_working(seen)
        trail = self.trail
        deleted = {key: found.id for key, found in trail.found.items() if found.id is not None}
        try:
            is_gone = self.finder.is_gone(self.run, list(dict.fromkeys([*deleted.values(), *trail.sighted])))
        except NotProvenGone as error:
            return error
        # An item that was listed and never deleted has been read only if it is the one that verify saw.
        has_read_all = not self._has(Removal.NONE) or len(trail.found) <= len(trail.matched)
        self.is_confirmed = (
            bool(is_gone and trail.sighted and has_read_all) and not self.finder.always_rechecks
        )
        if not is_gone and any(found.is_half_removed for found in trail.found.values()):
            return NotProvenGone(_HALF_REMOVED)
        if trail.found and is_gone is None and not trail.is_emptied and VOID in seen.marks - {*trail.forms}:
            return NotProvenGone(_VOID)
        if trail.found and not is_gone and any(has_moved_the_tag(form, trail.forms) for form in seen.forms):
            return NotProvenGone(RESPELT)
        if is_gone is not False:
            return None
        return NotProvenGone(_PENDING if self._has(Removal.ACCEPTED) else _READABLE if trail.found else BLIND)

    def _gave_up(self, obstacle: ActionError) -> ActionError:
        for found in self.trail.found.values():
            if found.removal is Removal.ACKNOWLEDGED:
                found.removal = Removal.IGNORED
        return obstacle

    def _delete_all(self, items: list[tuple[Item, Any]]) -> set[str]:
        """Returns the IDs that were left alone since they seem to be someone else's."""
        failures, doubted = list[ActionError](), set[str]()
        listed_again = cache(lambda: {item.id for item, _ in look(self.run, self.finder).found})
        for item, given in items:
            found = self.trail.found[digest(item.id)]
            try:
                if self._may_delete(item, found, listed_again):
                    self._delete(item, given, found)
                elif found.removal is Removal.NONE:
                    doubted.add(item.id)
            except LeaseLost:
                raise
            except ActionError as error:  # One stubborn item must not shield the rest.
                failures.append(error)
        if failures:
            self.is_deleting = True
            raise failures[0]
        return doubted

    def _may_delete(self, item: Item, found: Found, listed_again: Callable[[], set[str]]) -> bool:
        """A listing can lag behind an ID that has gone to a stranger, and can give the wrong field as an ID."""
        is_first = found.removal is Removal.NONE
        if found.removal is Removal.ACCEPTED and not self._has_stalled(found):
            return False
        if self.run.tag in item.id:
            return True
        is_known = item.was_created or item.id in self.trail.sighted
        is_straight_after_verify = not (self._is_sweep or self.run.state.ledger.leftover.attempts)
        if is_first and is_known and is_straight_after_verify and not self.finder.always_rechecks:
            return True
        presence = self.finder.recheck(self.run, item.id)
        # A read that never showed the item may simply not work, so its "gone" counts for nothing.
        is_denied = presence in (Presence.GONE, Presence.WITHHELD)
        if presence is Presence.CHANGED or (is_denied and self.trail.sighted and not is_first):
            return False
        if presence is Presence.THERE:
            return True
        if is_first:
            return presence is Presence.EDITED or item.was_created or item.id in listed_again()
        return found.removal is Removal.SENT or self._is_sweep

    def _has_stalled(self, found: Found) -> bool:
        if self.delete_patience is None or found.removed_at is None:
            return False
        return self.run.state.ledger.now() > found.removed_at + timedelta(seconds=self.delete_patience)

    def _delete(self, item: Item, given: Any, found: Found) -> None:
        before, self.run.was_accepted = found.removal, False
        found.id = item.id if self.finder.reads_by_id else None
        found.removal, found.removed_at = Removal.SENT, self.run.state.ledger.now()
        in_steps, calls = self.finder.removes_in_steps, len(self.run.writes)
        found.is_half_removed |= bool(in_steps)
        try:
            self.finder.remove(self.run, given)
        except ActionError as error:
            found.is_half_removed |= in_steps is None and any(self.run.writes[calls:])
            is_repeat = before is not Removal.NONE
            if is_repeat and error.status == 409:
                found.removal = Removal.ACCEPTED
            elif not (is_repeat and says_not_found(error)):
                found.removal = Removal.SENT if error.effect is Effect.UNKNOWN else before
                raise
        else:
            found.removal = Removal.ACCEPTED if self.run.was_accepted else Removal.ACKNOWLEDGED
            found.is_half_removed = False
