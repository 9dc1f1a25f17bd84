"""Every drill in turn: once by itself, and from then on mostly amid random tampering."""

import sys
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from random import Random

from benchmarks.fault_campaign.counts import STRUCK, Count, Result, total
from benchmarks.fault_campaign.drills import mcp, notices, proof, replies  # noqa: F401  They fill the table.
from benchmarks.fault_campaign.drills.episode import DRILLS, Drill, Episode
from benchmarks.fault_campaign.proxied.places import Servers

STORMY_SHARE = 0.8


def campaign(
    stack: ExitStack, folder: Path, seed, runs, stop: threading.Event, *, only=lambda drill: True
) -> Result:
    if not (drills := list(filter(only, DRILLS))):
        raise SystemExit("No drill has such a name. --short leaves out the long ones.")
    servers, random = Servers(stack, folder), Random(seed)
    result = total([Result({}, {STRUCK: Counter({drill.name: 0 for drill in drills})})])
    for number, (drill, is_stormy) in enumerate(_turns(drills, random)):
        if (done := result.figures["runs"].total()) >= runs or stop.is_set():
            break
        print(f"{done} of {runs} runs; {drill.name}", file=sys.stderr, flush=True)
        home = folder / f"{number} {drill.name.replace('/', ' ')}"
        result = total([result, play(drill, home, servers, random, is_stormy=is_stormy)])
    return result


def play(drill: Drill, folder: Path, servers: Servers, random: Random, *, is_stormy: bool) -> Result:
    with ExitStack() as stack:
        scenario_id, seed = random.choice(drill.scenarios), random.random()
        episode = Episode(stack, folder, servers, scenario_id, seed, drill.spares, is_stormy=is_stormy)
        with episode.reading_the_log():
            drill.play(episode)
            own_runs = len(episode.runs)
            episode.expect(not episode.idle_habits, "the service's habit to show", Count.IRREGULARITIES)
            episode.calm(at_least=1)
        has_struck, mixed = not episode.idle_habits, episode.is_disturbed
        figures = {
            STRUCK: Counter({drill.name: int(has_struck)}),
            "drills": Counter({"amid tampering" if mixed else "alone": int(has_struck)}),
            "runs": Counter({"in a drill": own_runs}),
            "runs by outcome": Counter(run.outcome.value for run in episode.runs[:own_runs]),
            "other": episode.figures["other"]
            + Counter(
                {"runs tampered with": episode.tampered, "notices": len(episode.receiver.acknowledged)}
            ),
        }
        return Result(episode.judged(), figures)


def _turns(drills: Iterable[Drill], random: Random) -> Iterator[tuple[Drill, bool]]:
    for lap in count():
        for drill in sorted(drills, key=lambda _: random.random()):
            yield drill, lap > 0 and random.random() < STORMY_SHARE
