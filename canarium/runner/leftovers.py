"""Leftovers as the operator sees them: their state, their alarms, and forgetting them."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import timedelta
from functools import cache, partial

from sqlmodel import Session

from canarium.alerts.raising import raise_leftovers
from canarium.errors import CanariumError, ConfigError, TargetChanged, did_you_mean
from canarium.evidence.leases import acquire
from canarium.evidence.leftovers import (
    Leftover,
    LeftoverRecord,
    LeftoverState,
    Pair,
    close_leftover,
    mark_notified,
    open_leftovers,
    read_searches,
    save_searches,
)
from canarium.evidence.unfinished import unfinished_runs
from canarium.evidence.unlisted import count_unlisted
from canarium.guard.masking import mask
from canarium.runner import closing
from canarium.runner.assembly import Assembly
from canarium.runner.holding import settle_dead_runs
from canarium.runner.plans import Plan
from canarium.runner.trials import kept_steps

SWEEPS_SECONDS = 120
"""Time for housekeeping to have looked again."""

_BUSY = "A run or a sweep is working on that scenario. Try again when it has ended."


def sweep_lease_name(pair: Pair) -> str:
    return "sweep {} {}".format(*pair)


def plan_for(assembly: Assembly, pair: Pair) -> Plan | None:
    """What can clean up after this pair, if anything can."""
    scenario_id, profile = pair
    try:
        # A renamed profile can still reach the item. If it points elsewhere, cleanup will refuse.
        plan = assembly.plan(scenario_id, profile if profile in assembly.config.profiles else None)
    except ConfigError:
        return None
    return plan if plan.scenario and not plan.scenario.read_only else None


def shown_account(assembly: Assembly, account: str) -> str:
    """Some services take an API key as the user name, with a password that is empty or a mere letter."""
    keys = (
        str(table["username"])
        for table in assembly.config.tools.values()
        if "username" in table and "password" in table and len(str(table["password"])) < 2
    )
    return mask(account, {*assembly.secrets, *assembly.config.references.values, *keys})


def list_leftovers(assembly: Assembly) -> list[LeftoverRecord]:
    with assembly.store.read() as session:
        return describe_leftovers(assembly, session)


def describe_leftovers(assembly: Assembly, session: Session) -> list[LeftoverRecord]:
    """This config's open leftovers, oldest first."""
    return describe(assembly, open_leftovers(session))


def describe(assembly: Assembly, leftovers: Iterable[Leftover]) -> list[LeftoverRecord]:
    now, records = assembly.store.now(), []
    # Nobody has chosen to stop watching a draft that was only tried.
    is_watched = cache(
        lambda pair: assembly.is_watched(*pair) or kept_steps(assembly.config, pair[0]).exists()
    )
    can_sweep = cache(lambda pair: is_watched(pair) or plan_for(assembly, pair) is not None)
    account, settings = cache(partial(shown_account, assembly)), cache(assembly.settings)
    for leftover in leftovers:
        pair = (leftover.scenario_id, leftover.target_profile)
        timing = settings(*pair)
        # By then its run has ended, a late write has had its time, and a sweep has looked again.
        patience = timing.timeout + timing.cleanup_timeout + timing.settle + SWEEPS_SECONDS
        is_overdue = now > leftover.created_at + timedelta(seconds=patience)
        is_stranded = not can_sweep(pair) or leftover.error_class == TargetChanged.__name__
        is_grave = is_overdue or leftover.state is LeftoverState.EXISTS
        waits = closing.is_waiting(leftover) and not is_stranded
        facts = leftover.model_dump(include=set(LeftoverRecord.model_fields)) | {
            "id": leftover.tag,
            "account": account(leftover.account),
            "state": leftover.state,
            "closes_at": closing.settles_at(leftover, timing.settle) if waits else None,
            "closes_when": _closes_when(leftover, waits),
            "raises_alarm": is_grave and (is_watched(pair) or is_stranded),
            "is_overdue": is_overdue or not can_sweep(pair),
        }
        records.append(LeftoverRecord(**facts))
    return records


def group_leftovers(records: Iterable[LeftoverRecord]) -> list[list[LeftoverRecord]]:
    """By scenario, profile and cause, with those that exist first."""
    groups = defaultdict(list)
    for left in records:
        key = (left.state is LeftoverState.POSSIBLE, left.scenario_id, left.target_profile)
        groups[(*key, left.error_class or "", left.hint or "")].append(left)
    return [groups[key] for key in sorted(groups)]


def raise_leftover_alarms(assembly: Assembly) -> None:
    """Store one notice for each scenario and cause that has overdue leftovers and has not been told of."""
    with assembly.store.read() as session:
        leftovers = open_leftovers(session)
    told = {leftover.tag for leftover in leftovers if leftover.notified}
    if len(told) == len(leftovers):
        return
    groups = defaultdict(list)
    for left in describe(assembly, leftovers):
        # An outage ends a sweep before it has reached them all, so their last errors differ by chance.
        is_own_cause = left.error_class in ("NotProvenGone", "TargetChanged", "Misconfigured")
        groups[left.scenario_id, left.target_profile, left.state, is_own_cause and left.hint].append(left)
    for group in groups.values():
        if untold := [
            left.tag for left in group if left.raises_alarm and left.is_overdue and left.tag not in told
        ]:
            with assembly.store.write() as session:
                if mark_notified(session, untold) and not any(left.tag in told for left in group):
                    pair = (group[0].scenario_id, group[0].target_profile)
                    raise_leftovers(session, assembly.store.now(), pair, _notice(group))


def forget_leftovers(assembly: Assembly, name: str, profile: str | None = None) -> list[str]:
    """Close a leftover, or all of a scenario's, on the operator's word. Returns their IDs."""
    known = [left for left in list_leftovers(assembly) if profile in (None, left.target_profile)]
    if not (chosen := [left for left in known if name in (left.id, left.scenario_id)]):
        names = {each for left in known for each in (left.id, left.scenario_id)}
        with assembly.store.read() as session:
            is_unlisted = any(group.scenario_id == name for group in count_unlisted(session))
        advice = " For its unlisted items, add `--unlisted`." if is_unlisted else did_you_mean(name, names)
        raise ConfigError(f"There is no open leftover of or named {name!r}.{advice}")
    forgotten = []
    for pair in sorted({(left.scenario_id, left.target_profile) for left in chosen}):
        settle_dead_runs(assembly, *pair)
        if not (lease := acquire(assembly.store, sweep_lease_name(pair), "sweep")):
            raise CanariumError(_BUSY)
        with lease, lease.write() as session:
            running = {run.run_id for run in unfinished_runs(session)}
            for left in chosen:
                if (left.scenario_id, left.target_profile) == pair and left.run_id not in running:
                    close_leftover(session, left.tag)
                    forgotten.append(left.id)
            # Or the next run would take an item that the operator has chosen to keep for a twin.
            searches = read_searches(session, pair)
            searches.recent = [closed for closed in searches.recent if closed.tag not in forgotten]
            save_searches(session, pair, searches)
    if not forgotten:
        raise CanariumError(_BUSY)
    return forgotten


def _closes_when(leftover: Leftover, waits: bool) -> str:
    if not waits:
        return "when a sweep proves it gone, or when you run `canarium leftovers forget` with its ID"
    if closing.was_only_refused(leftover):
        return "when a sweep removes it, or still finds nothing once `settle` has passed"
    return "when a sweep removes it, or still finds nothing after `settle` and after a later run has passed"


def _notice(group: list[LeftoverRecord]) -> list[str]:
    first = group[0]
    items = (
        f"{len(group)} test items, such as {first.tag}," if len(group) > 1 else f"The test item {first.tag}"
    )
    known = "A read has shown it" if first.state is LeftoverState.EXISTS else "No read has shown it"
    return [
        f"{items} of {first.scenario_id} could not be proven gone. {known} to exist.",
        f"{first.error_class}: {first.hint}" if first.hint else "Its cleanup has not ended.",
        "`canarium leftovers` says where.",
    ]
