"""When a search that shows nothing may close a leftover. Pure functions."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from canarium.errors import ActionError, NotProvenGone, TargetChanged
from canarium.evidence.leftovers import Leftover, LeftoverState
from canarium.evidence.trails import Control, Removal, Trail

_BY_HAND = "remove the item by hand and run `canarium leftovers forget`"
BLIND = (
    "`find` does not list the item that verify saw, so it cannot prove it gone. "
    f"Correct `find` and run `canarium sweep`, or {_BY_HAND}."
)
SETTLING = (
    "Nothing is there now, but a write may still land. There is nothing to do: "
    "sweeps keep looking for the time set in `settle`, an hour by default."
)
UNPROVEN = (
    "Nothing is there now, but no run since has shown that the search still works. "
    "This closes after the scenario's next pass."
)
STOPPED = (
    "The exercise created something before it failed, and `find` does not list that. "
    f"Add that kind of item to the scenario, or {_BY_HAND}."
)
RESPELT = (
    "The service holds the tag in capitals, or in an entry that `find` does not match. "
    f"Correct `find`, or {_BY_HAND}."
)
EDITED = (
    "`find`, its tool or its settings have changed since this run, and it lists nothing, which proves nothing. "
    f"Change them back, or {_BY_HAND}."
)
OTHER_CREDENTIALS = (
    "The credentials have changed since this run and may be another account's, so an empty search proves nothing. "
    f"Put the old ones back, or {_BY_HAND}. A `locate` step avoids this."
)
UNKNOWN_ACCOUNT = (
    "The item is no longer listed, though no delete succeeded, and nothing shows that the program is signed in to the "
    f"same account. Sign in as before and run `canarium sweep`, or {_BY_HAND}. A `locate` step avoids this."
)
CUT_OFF = (
    "`find` goes through a parent that has been deleted, so it cannot show whether this item outlived it. "
    f"Make `find` ask for the tag alone and run `canarium sweep`, or {_BY_HAND}."
)
ONLY_UNSEEN = (SETTLING, UNPROVEN, STOPPED)
"""Whatever was seen has been removed. What is in question is an item that never showed."""


@dataclass(frozen=True)
class EmptyLook:
    at: datetime
    search: str
    credentials: str
    knows_its_account: bool
    hides_tag: bool = False
    is_confirmed: bool = False
    """A read by the ID that verify used says that there is no such item."""
    may_be_elsewhere: bool = False
    """Nothing shows whose account this is, and someone has had cause and time to change it."""
    is_cut_off: bool = False
    """The search ended at a parent that was deleted."""


def settles_at(leftover: Leftover, settle: float) -> datetime:
    return leftover.written_at + timedelta(seconds=settle)


def was_only_refused(leftover: Leftover) -> bool:
    return not leftover.verified and not any(_may_have_made(trail) for trail in leftover.kinds.values())


def was_only_redirected(leftover: Leftover) -> bool:
    return was_only_refused(leftover) and not any(trail.refused for trail in leftover.kinds.values())


def is_waiting(leftover: Leftover) -> bool:
    """Whether time, and perhaps a later run, are all that it needs."""
    stopped = any(_is_stopped(leftover, trail) for trail in leftover.kinds.values())
    return leftover.state is LeftoverState.POSSIBLE and not stopped


def why_open(
    leftover: Leftover, trail: Trail, look: EmptyLook, control: Control | None, settle: float
) -> ActionError | None:
    """None if this kind of item is proven gone."""
    is_settled = look.at >= settles_at(leftover, settle)
    has_shown_ours = trail.search in ("", look.search)
    has_shown_later = _is_later_control(leftover, trail, look, control)
    is_blind = bool(trail.unmatched) or (leftover.verified and not trail.items_found)
    unseen = 0 if leftover.verified else trail.acknowledged + trail.unanswered - trail.items_found
    # An item that was listed and went without a delete may be behind a replica, so it is still to come.
    deleted = sum(not found.is_copy and found.removal is not Removal.NONE for found in trail.found.values())

    same_account = look.knows_its_account or leftover.credentials in ("", look.credentials)
    if not same_account and (is_blind or unseen > 0 or (trail.found and not trail.is_emptied)):
        return TargetChanged(OTHER_CREDENTIALS)
    undeleted = {found.removal for found in trail.found.values()} - {Removal.ACKNOWLEDGED, Removal.ACCEPTED}
    if look.may_be_elsewhere and undeleted and not trail.is_emptied:
        return TargetChanged(UNKNOWN_ACCOUNT)
    if trail.found and not (has_shown_ours or trail.is_emptied):
        return TargetChanged(EDITED)
    if look.is_cut_off and _may_have_made(trail) and not look.is_confirmed:
        return NotProvenGone(CUT_OFF)
    # An item that verify found as it was sent is one that a working search would list, had nobody removed it.
    would_be_listed = (leftover.verified or look.is_confirmed) and not (look.hides_tag or trail.is_respelt)
    if is_blind and not (is_settled and has_shown_later and would_be_listed):
        return NotProvenGone(BLIND)
    if _is_stopped(leftover, trail):
        return NotProvenGone(STOPPED)
    if (look.hides_tag or trail.is_respelt) and not trail.found and (unseen > 0 or trail.refused):
        return NotProvenGone(RESPELT)
    if not is_settled and not leftover.verified and trail.writes > deleted:
        return NotProvenGone(SETTLING)
    if unseen > 0 and not (has_shown_ours or has_shown_later):
        return NotProvenGone(UNPROVEN)
    return None


def _may_have_made(trail: Trail) -> bool:
    return bool(trail.acknowledged or trail.unanswered or trail.sighted or trail.found)


def _is_stopped(leftover: Leftover, trail: Trail) -> bool:
    return not leftover.exercised and trail.acknowledged > trail.items_found


def _is_later_control(leftover: Leftover, trail: Trail, look: EmptyLook, control: Control | None) -> bool:
    if control is None or control.run_started_at <= leftover.created_at:
        return False
    # If both the exercise and the search were edited, the later item may have been made somewhere else.
    same_place = trail.first_search in ("", look.search) or control.exercise == leftover.exercise_digest
    same_account = look.knows_its_account or control.credentials == look.credentials
    return (
        (control.search, control.target) == (look.search, leftover.target_digest)
        and same_place
        and same_account
    )
