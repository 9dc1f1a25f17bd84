"""What a run does before its first write: learn its target, see its searches work, and notice late twins."""

from datetime import timedelta
from functools import partial

from canarium.digests import digest
from canarium.errors import Misconfigured
from canarium.evidence.leftovers import Leftover, open_among, save_leftover, save_searches
from canarium.evidence.store import patiently
from canarium.evidence.trails import ClosedTag, Found, Removal, Trail
from canarium.guard.masking import mask
from canarium.runner.leftovers import shown_account
from canarium.runner.own_cleanup import search_with_cleanup
from canarium.runner.proof import Proof, new_tag
from canarium.runner.search import Look
from canarium.scenarios.contract import Scenario
from canarium.scenarios.run import BOOKMARK, Run

MAX_RECENT = 100

_UNSTEADY = (
    "`locate` answers differently each time, so cleanup could never confirm the account, and nothing was written. "
    "Capture only the account's ID there, and sign in under `login`."
)


def prepare(proof: Proof, scenario: Scenario, run: Run) -> bool:
    """Returns whether an earlier run's leftover was reopened, since a twin of its item has turned up."""
    leftover, searches = proof.leftover, proof.searches
    target = proof.locate(run)
    if scenario.read_only:
        return False
    if scenario.knows_its_account and searches.steady_target != target.digest:
        run.reconnect()
        if scenario.locate(run) != target:
            raise Misconfigured(_UNSTEADY)
        searches.steady_target = target.digest
    leftover.account = shown_account(proof.assembly, target.account)
    leftover.container = mask(target.container, proof.assembly.secrets)
    leftover.target_digest, leftover.credentials = target.digest, proof.credentials
    leftover.exercise_digest = scenario.exercise_digest(run)
    if bookmark := scenario.bookmark(run):
        leftover.notes[BOOKMARK] = bookmark

    due, reopened = _due(proof, run), False
    run.state.bookmarks = {closed.tag: closed.bookmark for closed in due}
    for closed in due:
        twins, is_last = _look_for(proof, scenario, run, closed.tag), _has_settled(proof, closed)
        if is_last and twins == {}:  # One stale answer must not end the watch.
            run.reconnect()
            twins = _look_for(proof, scenario, run, closed.tag)
        if twins:
            _reopen(proof, closed, twins)
            reopened = closed.may_be_open = True
        elif is_last and twins is not None:
            proof.cleared.append(closed)
    if reopened or not due:  # A look that showed a twin has not shown how the service says "none".
        proof.look_first(run, new_tag())
    # Already now, since it may be a sweep that closes the leftover, after this process has died.
    remember_closed(proof, may_be_open=True)
    pair = (leftover.scenario_id, leftover.target_profile)
    proof.ledger.changes.append(partial(save_searches, pair=pair, searches=searches))
    return reopened


def remember_closed(proof: Proof, *, may_be_open: bool = False) -> None:
    """Have later runs ask for this run's tag: the next one, and the first after `settle`."""
    leftover = proof.leftover
    removed = {kind: list(trail.found) for kind, trail in leftover.kinds.items()}
    closed = ClosedTag(
        tag=leftover.tag,
        run_id=leftover.run_id,
        closed_at=proof.ledger.now(),
        target=leftover.target_digest,
        removed=removed,
        bookmark=leftover.notes.get(BOOKMARK, ""),
        may_be_open=may_be_open,
    )
    others = [other for other in proof.searches.recent if other.tag != closed.tag]
    if len(others) >= MAX_RECENT:  # Sweeps watch those that are open, and no run asks for another target's.
        idle = (other for other in others if other.may_be_open or other.target != closed.target)
        others.remove(next(idle, others[-1]))
    proof.searches.recent[:] = [*others, closed]


def _look_for(proof: Proof, scenario: Scenario, run: Run, tag: str) -> dict[str, Look] | None:
    """By kind, the looks that showed items with `tag`. None if there is no telling."""
    if scenario.finders():
        return proof.look_first(run, tag)
    if (seen := search_with_cleanup(run, scenario, tag)) is None:
        return None
    return {"": seen} if seen.found else {}


def _due(proof: Proof, run: Run) -> list[ClosedTag]:
    # Those of another target wait, in case the config comes back to it.
    recent = [closed for closed in proof.searches.recent if closed.target == proof.leftover.target_digest]
    if doubtful := [closed for closed in recent if closed.may_be_open]:
        still_open = patiently(partial(_open_tags, proof, [closed.tag for closed in doubtful]), run.deadline)
        for closed in (closed for closed in doubtful if closed.tag not in still_open):
            closed.may_be_open, closed.closed_at = False, proof.ledger.now()
    ready = sorted((closed for closed in recent if not closed.may_be_open), key=lambda c: c.closed_at)
    # Each run adds one, so it takes two for a backlog to shrink.
    return [*ready[-1:], *[closed for closed in ready[:-1][:2] if _has_settled(proof, closed)]]


def _open_tags(proof: Proof, tags: list[str]) -> set[str]:
    with proof.assembly.store.read() as session:
        return open_among(session, tags)


def _has_settled(proof: Proof, closed: ClosedTag) -> bool:
    return proof.ledger.now() >= closed.closed_at + timedelta(seconds=proof.plan.run_settings.settle)


def _reopen(proof: Proof, closed: ClosedTag, twins: dict[str, Look]) -> None:
    ours, kinds = proof.leftover, {}
    for kind, seen in twins.items():
        found = {}
        for item, _ in seen.found:
            # An ID that was deleted once may be a stale listing's, and a stranger's by now.
            was_deleted = (key := digest(item.id)) in closed.removed.get(kind, ())
            found[key] = Found(is_copy=item.is_copy, removal=Removal.IGNORED if was_deleted else Removal.NONE)
        trail = proof.ledger.trail(kind)
        kinds[kind] = Trail(found=found, search=trail.first_search, forms=trail.forms)
    for kind, trail in ours.kinds.items():
        kinds.setdefault(kind, Trail(first_search=trail.first_search, forms=trail.forms))
    earlier = {"tag": closed.tag, "run_id": closed.run_id, "created_at": closed.closed_at, "exercised": True}
    leftover = Leftover(
        **ours.model_dump() | earlier | {"kinds": kinds, "notes": {BOOKMARK: closed.bookmark}}
    )
    proof.ledger.changes.append(partial(save_leftover, leftover=leftover))
