"""What becomes of the runs that may have left an unlisted item, once their scenario accounts for it."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from functools import partial

from canarium.errors import ConfigError, did_you_mean
from canarium.evidence.leases import Lease
from canarium.evidence.leftovers import Pair
from canarium.evidence.trails import Searches, Trail
from canarium.evidence.unlisted import Unlisted, count_unlisted, drop_tag, drop_unlisted, oldest_of
from canarium.runner.assembly import Assembly
from canarium.runner.leftovers import plan_for
from canarium.scenarios.contract import Scenario
from canarium.scenarios.ledger import Ledger

AT_A_TIME = 100
"""The most runs of one step that a sweep looks into."""


def review_unlisted(assembly: Assembly) -> dict[Pair, list[Unlisted]]:
    """Drop those whose step is now said to leave nothing. Returns those that a search can now look for."""
    with assembly.store.read() as session:
        groups = count_unlisted(session)
    listed: dict[Pair, list[Unlisted]] = {}
    for group in groups:
        scenario = _scenario_of(assembly, group)
        if due := scenario and scenario.items_due(group.key, assembly.catalog.descriptors):
            listed.setdefault(group.pair, []).append(group)
        elif due is not None:
            with assembly.store.write() as session:
                drop_unlisted(session, group)
    return listed


def reopened(assembly: Assembly, lease: Lease, group: Unlisted, searches: Searches) -> Iterator[Ledger]:
    """The runs that an empty search could close, since a later one did the same and all its items were listed.

    Each becomes an ordinary leftover with its ledger's first commit.
    """
    scenario = _scenario_of(assembly, group)
    due = scenario and scenario.items_due(group.key, assembly.catalog.descriptors)
    shown = Counter({kind: control.items for kind, control in searches.controls.items()})
    if not (scenario and due and due <= shown):
        return
    if any(finder.needs_parent for kind, finder in scenario.finders().items() if kind in due):
        return  # Their parents are long gone.
    controls = [searches.controls[kind] for kind in due]
    same = {"target_digest": controls[0].target, "exercise_digest": controls[0].exercise}
    same |= {} if scenario.knows_its_account else {"credentials": controls[0].credentials}
    if any(control.exercise != controls[0].exercise for control in controls):
        return
    settled = assembly.store.now() - timedelta(seconds=assembly.settings(*group.pair).settle)
    before = min(settled, *(control.run_started_at for control in controls))
    with assembly.store.read() as session:
        leftovers = oldest_of(session, group, before, AT_A_TIME, **same)
    for leftover in leftovers:
        leftover.kinds, leftover.exercised = (
            {kind: Trail(acknowledged=count) for kind, count in due.items()},
            True,
        )
        ledger = Ledger(lease, leftover, is_open=True)
        ledger.changes.append(partial(drop_tag, tag=leftover.tag))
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


def _scenario_of(assembly: Assembly, group: Unlisted) -> Scenario | None:
    if (plan := plan_for(assembly, group.pair)) and plan.scenario:
        with suppress(Exception):  # Its runs report a broken plugin, which must not stop the sweep of others.
            scenario = plan.scenario(plan.settings, assembly.config)
            scenario.finders()
            return scenario
    return None
