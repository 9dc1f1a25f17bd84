"""Holding a scenario that has a `cleanup` of its own, and no `find`, to the same proof as the others."""

from canarium.errors import Cancelled, LeaseLost, NotProvenGone, StoreError
from canarium.evidence.trails import Removal, Trail
from canarium.runner.search import Look, look
from canarium.scenarios.contract import Scenario
from canarium.scenarios.finding import Finder
from canarium.scenarios.run import Run, Sighting

MAX_SEARCH_SECONDS = 10
"""A cleanup may wait at length for an item that a mere search does not expect."""

_NO_CALL = "The scenario's cleanup asked the service nothing, so the item is not proven gone."
_NO_DELETE = "The scenario's cleanup found the item and deleted nothing."
_NO_LAST_LOOK = "The scenario's cleanup did not look again after its delete, so the item is not proven gone."
_NO_SAW = (
    "The scenario's cleanup did not report the verified item with `run.saw`, so nothing shows that its search "
    "works. Give the scenario `find` and `remove` in place of `cleanup`."
)
_STILL_THERE = "The scenario's cleanup ended well, but found the item again when it was asked once more."


class _UntilSeen(Finder):
    """A cleanup is a search up to its first `run.saw`. Like any search, it cannot write."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario

    def find(self, run: Run) -> list[str]:
        try:
            self._scenario.cleanup(run)
        except Sighting as sighting:
            return [sighting.item_id] if run.calls else []
        return []


def search_with_cleanup(run: Run, scenario: Scenario, tag: str) -> Look | None:
    """None if the cleanup could not say. It was not written for this, so its failure counts for nothing."""
    steps, deadline = run.state.log.steps, run.deadline.within(min(MAX_SEARCH_SECONDS, run.deadline.left / 4))
    kept = list(steps)
    try:
        with Run(run.state, run.phase, deadline) as search:
            return look(search, _UntilSeen(type(scenario)(scenario.settings, scenario.config)), tag)
    except (Cancelled, LeaseLost, StoreError):
        raise
    except Exception:
        steps[:] = kept
        return None


def judge_cleanup(run: Run, scenario: Scenario, trail: Trail, *, is_sweep: bool) -> None:
    """Raise unless the cleanup, which has returned, has done all that a proof needs."""
    if run.was_verified and not trail.found and not is_sweep:
        raise NotProvenGone(_NO_SAW)
    if run.items_told and not any(run.writes):
        raise NotProvenGone(_NO_DELETE)
    if not run.writes:
        raise NotProvenGone(_NO_CALL)
    if run.writes[-1]:
        raise NotProvenGone(_NO_LAST_LOOK)
    # One stale answer must not pass for absence.
    if trail.found and (again := search_with_cleanup(run, scenario, run.tag)) and again.found:
        raise NotProvenGone(_STILL_THERE)
    for key in run.items_told:
        trail.found[key].removal = Removal.ACKNOWLEDGED
