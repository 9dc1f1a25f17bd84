"""What becomes of the runs that may have left an unlisted item, once their scenario accounts for it."""

from collections.abc import Collection, Iterator
from datetime import timedelta
from functools import partial

from canarium.errors import ConfigError, did_you_mean
from canarium.evidence.leases import Lease
from canarium.evidence.leftovers import Pair
from canarium.evidence.trails import Searches, Trail
from canarium.evidence.unlisted import Unlisted, count_unlisted, drop_tag, drop_unlisted, oldest_of
from canarium.runner.assembly import Assembly
from canarium.runner.leftovers import plan_for
from canarium.scenarios.ledger import Ledger

AT_A_TIME = 100
"""The most runs of one step that a sweep looks into."""


def review_unlisted(assembly: Assembly) -> dict[Pair, list[Unlisted]]:
    """Drop those whose step is now said to leave nothing. Returns those that a search can now look for."""
    with assembly.store.read() as session:
        groups = count_unlisted(session)
    listed: dict[Pair, list[Unlisted]] = {}
    for group in groups:
        if kinds := _kinds_made(assembly, group):
            listed.setdefault(group.pair, []).append(group)
        elif kinds is not None:
            with assembly.store.write() as session:
                drop_unlisted(session, group)
    return listed


def reopened(assembly: Assembly, lease: Lease, group: Unlisted, searches: Searches) -> Iterator[Ledger]:
    """Each run becomes an ordinary leftover with its ledger's first commit.

    One that an empty search could not close yet would be overdue at once, so it waits.
    """
    kinds = _kinds_made(assembly, group) or ()
    controls = [searches.controls[kind] for kind in kinds if kind in searches.controls]
    if not kinds or len(controls) < len(kinds):
        return
    settled = assembly.store.now() - timedelta(seconds=assembly.settings(*group.pair).settle)
    before = min(settled, *(control.run_started_at for control in controls))
    with assembly.store.read() as session:
        leftovers = oldest_of(session, group, controls[0].target, before, AT_A_TIME)
    for leftover in leftovers:
        leftover.kinds, leftover.exercised = {kind: Trail(acknowledged=1) for kind in kinds}, True
        ledger = Ledger(lease, leftover, is_open=True)
        ledger.changes.append(partial(drop_tag, tag=leftover.tag, keys=[group.key]))
        yield ledger


def forget_unlisted(assembly: Assembly, scenario_id: str, profile: str | None) -> list[Unlisted]:
    """On the operator's word."""
    with assembly.store.write() as session:
        known = [group for group in count_unlisted(session) if profile in (None, group.target_profile)]
        for group in (chosen := [group for group in known if group.scenario_id == scenario_id]):
            drop_unlisted(session, group)
    if not chosen:
        guess = did_you_mean(scenario_id, {group.scenario_id for group in known})
        raise ConfigError(f"No run of {scenario_id!r} is on record for an unlisted item.{guess}")
    return chosen


def _kinds_made(assembly: Assembly, group: Unlisted) -> Collection[str] | None:
    plan = plan_for(assembly, group.pair)
    return (
        plan.scenario.kinds_made_by(group.key, assembly.catalog.descriptors)
        if plan and plan.scenario
        else None
    )
