"""What a witness's journal says of Canarium's claims."""

from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

from benchmarks.fault_campaign.counts import Count, Findings
from benchmarks.fault_campaign.witness import HARMLESS, OUR_TAG, Witness

_SPOILERS = {"corrupt_write", "respell_tag", "ignore_move", "spam", "bounce", "stale_listing"}
"""After one of these the service holds the item, but not as it was asked to."""


def testimony(
    witness: Witness, runs, on_record: set[str], killings: Iterable[tuple[float, float]]
) -> Findings:
    """`runs` are all of those on this service. `killings` are the times in which a process was killed."""
    found = Findings()
    for run in runs:
        name = f"{witness.name} run {run.run_id}"
        if run.outcome is None or run.error_class == "InternalError":
            found[Count.IRREGULARITIES].append(f"{name} ended {run.outcome}, {run.error_class}")
            continue
        start, end = run.started_at.timestamp(), run.completed_at.timestamp()
        faults = witness.faults_between(start, end)
        if run.outcome == "passed" and (lack := _lack(witness, faults, start, end)):
            found[Count.FALSE_PASSES].append(f"{name} passed, but {lack}")
        excuses = {"Crashed": killings, "TimedOut": witness.hurried}.get(run.error_class, ())
        is_excused = any(since <= start <= until for since, until in excuses)
        if run.outcome in ("failed", "cleanup_failed") and not (faults - HARMLESS or is_excused):
            found[Count.BLAME].append(f"{name} met no fault, and ended {run.error_class}: {run.hint}")
    for earlier, later in pairwise(runs):
        if earlier.completed_at is None or later.started_at < earlier.completed_at:
            found[Count.IRREGULARITIES].append(f"run {later.run_id} began before {earlier.run_id} had ended")
    found[Count.ARTIFACTS] = [f"{witness.name} holds {tag}" for tag in unrecorded(witness, on_record)]
    gone = {item for earlier, later in pairwise(witness.journal) for item in earlier.items - later.items}
    found[Count.STRANGERS] = [
        f"{witness.name} lost {item[:200]!r}" for item in gone if not OUR_TAG.search(item)
    ]
    found[Count.WRITES] = repeats(witness)
    return found


def unrecorded(witness: Witness, on_record: set[str]) -> set[str]:
    return _tags(witness.journal[-1].items).keys() - on_record


def repeats(witness: Witness) -> list[str]:
    return [
        f"{witness.name} got {write} {times} times" for write, times in witness.writes().items() if times > 1
    ]


def _tags(items) -> Counter[str]:
    return Counter(found[0].lower() for item in items if (found := OUR_TAG.search(item)))


def _lack(witness: Witness, faults: set[str], start, end) -> str | None:
    """What the service did not see of a whole round trip in this time."""
    if spoilt := faults & _SPOILERS:
        return f"it met {spoilt.pop()}"
    before = _tags([entry for entry in witness.journal if entry.at < start][-1].items)
    during = [(entry, _tags(entry.items)) for entry in witness.journal if start <= entry.at <= end]
    lack = "nothing was stored"
    # A dead run's write may land meanwhile, so there can be several.
    for tag in {tag for _, tags in during for tag in tags} - set(before):
        # A twin that lands after the last look is the next run's business.
        held = (min if "late_twin" in faults else max)(entry.at for entry, tags in during if tags[tag])
        if not any(entry.is_true_read and tags[tag] >= witness.writes_per_run for entry, tags in during):
            lack = "nothing was read while the item existed"
        elif not any(entry.is_true_read and entry.at > held and not tags[tag] for entry, tags in during):
            lack = "the item stayed, or nothing was read after it went"
        else:
            return None
    return lack
