"""Run the fault campaign. The exit status is 1 if any count is not zero.

    python -m benchmarks.fault_campaign [--runs 1000] [--seed 1]
    python -m benchmarks.fault_campaign --controls

With --controls it is 1 unless each disabled safeguard raises its own count.
"""

import argparse
import json
import os
import shutil
import signal
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from random import Random

import psycopg

import tests.conftest  # noqa: F401  Holds every process to loopback, and clears Prefect's settings.
from benchmarks.fault_campaign.installation import Installation
from benchmarks.fault_campaign.judge import judge
from benchmarks.fault_campaign.leaks import Leaks
from benchmarks.fault_campaign.prefect_outages import Prefect
from benchmarks.fault_campaign.rounds import opening, random_rounds
from benchmarks.fault_campaign.safeguards import SAFEGUARDS
from benchmarks.fault_campaign.tally import tally
from tests.support.postgres import postgres_server


def campaign(stack, folder, seed, runs, installations):
    # Ending between rounds lets the stack stop every server.
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    prefect = stack.enter_context(Prefect(folder / "prefect"))
    server = f"postgresql://postgres:marked-secret-7Qz@127.0.0.1:{stack.enter_context(postgres_server())}"
    with psycopg.connect(server, autocommit=True) as connection:
        for number in range(1, installations, 2):
            connection.execute(f"CREATE DATABASE site{number}")
        (data,) = connection.execute("SHOW data_directory").fetchone()

    def live(number, stack):
        url = f"{server}/site{number}" if number % 2 else None
        site = Installation(stack, folder / str(number), url, prefect, google_over_mcp=number % 4 in (1, 2))
        random = Random(f"{seed} {number}")
        for plan in opening(site.services, random):
            site.play(plan)
        # A restart of Prefect is dear, so only the first two installations kill it.
        flows = {number: "killed" if number == 0 else "cut", number + 8: "killed" if number == 1 else "up"}
        plans = random_rounds(site.services, random, flows)
        while (done := len(site.runs)) < runs / installations:
            if stopping.is_set():
                sys.exit(f"Stopped. Each installation's state and output are in {folder}.")
            print(f"installation {number}: {done} runs", file=sys.stderr, flush=True)
            site.play(next(plans))
        site.finish()
        return site

    sites = _side_by_side(stack, live, range(installations))
    verdicts = [judge(site) for site in sites]
    violations = {count: [text for verdict in verdicts for text in verdict[count]] for count in verdicts[0]}
    prefect.stop()
    leaks = Leaks([secret for site in sites for secret in site.services.secrets])
    # PostgreSQL's write-ahead log also has the rows that were changed or deleted since.
    for place in (folder / "prefect", Path(data, "pg_wal")):
        leaks.search_folder(place)
    violations["secrets stored or printed"] += sorted(leaks.places)
    return {"violations": violations, "figures": tally(sites)}, not any(violations.values())


def controls(stack, folder, seed):
    """The opening rounds alone, in one installation for each disabled safeguard."""
    prefect = Prefect(folder / "prefect")

    def live(safeguard, stack):
        name = safeguard.__name__
        site = Installation(stack, folder / name, None, prefect, google_over_mcp=False, disable=safeguard)
        for plan in opening(site.services, Random(seed)):
            site.play(plan)
        site.finish()
        return site

    verdicts = dict(zip(SAFEGUARDS, map(judge, _side_by_side(stack, live, SAFEGUARDS.values())), strict=True))
    figures = {
        f"without {SAFEGUARDS[count].__name__}": {name: len(found) for name, found in verdict.items()}
        for count, verdict in verdicts.items()
    }
    return {"violations": {}, "figures": figures}, all(verdict[count] for count, verdict in verdicts.items())


def _side_by_side(stack, live, variants):
    with ThreadPoolExecutor(len(variants)) as pool:
        return list(pool.map(live, variants, [stack.enter_context(ExitStack()) for _ in variants]))


def show(result):
    for title, counts in result["figures"].items():
        print(f"{title}:", *(f"  {number:5} {name}" for name, number in counts.items()), sep="\n")
    for count, found in result["violations"].items():
        print(f"{len(found)} {count}", *(f"    {text}" for text in found[:20]), sep="\n")
    print(f"{result['seconds']} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=1000, help="at least so many")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--installations", type=int, default=8, help="side by side; every other on PostgreSQL"
    )
    parser.add_argument("--controls", action="store_true", help="show that each count can rise")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()

    os.environ["CANARIUM_CODE_REVISION"] = "campaign"  # Otherwise every worker reads all of the source.
    began, folder = time.monotonic(), Path(tempfile.mkdtemp(prefix="canarium-campaign-"))
    with ExitStack() as stack:
        if options.controls:
            result, is_well = controls(stack, folder, options.seed)
        else:
            result, is_well = campaign(stack, folder, options.seed, options.runs, options.installations)
    result["seconds"] = round(time.monotonic() - began)
    if options.json:
        print(json.dumps(result, indent=2))
    else:
        show(result)
    if not is_well:
        sys.exit(f"Each installation's state and output are in {folder}.")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
