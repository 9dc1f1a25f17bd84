"""Run a part of the fault campaign. The exit status is 1 if any count is not zero, or a kind of fault never struck.

    proxied     real servers behind a proxy that tampers with any request or reply
    beyond      the same, with a proxy that may lie without limit; it only reports
    drills      each known kind of fault by name, on those servers and amid that tampering
    processes   the `canarium` command, killed, raced and cut off from its store
    served      `serve` and two workers, through config edits and outages
    total       add up the results that --json has printed to FILES

With --controls, a part disables one safeguard at a time, and exits 1 unless each raises its count.
"""

import argparse
import json
import os
import re
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from pathlib import Path

import tests.conftest  # noqa: F401  Holds every process to loopback, and clears Prefect's settings.
from benchmarks.fault_campaign.counts import Result, total

PARTS = ("proxied", "beyond", "drills", "processes", "served")


def show(result: Result):
    for title, counts in result.figures.items():
        print(f"{title}:", *(f"  {number:6} {name}" for name, number in sorted(counts.items())), sep="\n")
    for count, found in result.findings.items():
        print(f"{len(found)} {count}", *(f"    {text}" for text in found[:20]), sep="\n")


def player(options):
    if options.controls:
        return getattr(import_module(f"{__package__}.controls"), options.part)
    if options.part == "beyond":
        return partial(import_module(f"{__package__}.proxied.campaign").campaign, is_bounded=False)
    play = import_module(f"{__package__}.{options.part}.campaign").campaign

    def only(drill):
        return re.search(options.only, drill.name) and not (options.short and drill.is_long)

    return partial(play, only=only) if options.part in ("drills", "served") else play


def play(options, folder: Path) -> Result:
    os.environ["CANARIUM_CODE_REVISION"] = "campaign"  # Otherwise every process reads all of the source.
    began, stop = time.monotonic(), threading.Event()
    # Ending between rounds lets what has run be judged, and every server be stopped.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with ExitStack() as stack:
        result = player(options)(stack, folder, options.seed, options.runs, stop)
    cost = Counter(wall=round(time.monotonic() - began), CPU=round(sum(os.times()[:4])))
    return Result(result.findings, {**result.figures, "seconds": cost})


def saved(file: Path) -> Result:
    printed = json.loads(file.read_text())
    figures = {f"{printed['part']}, {title}": counts for title, counts in printed["figures"].items()}
    return Result(printed["findings"], figures)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=(*PARTS, "total"))
    parser.add_argument("files", nargs="*", type=Path, metavar="FILES")
    parser.add_argument("--runs", type=int, default=1000, help="at least so many")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="", metavar="PATTERN", help="only the drills with such a name")
    parser.add_argument(
        "--short", action="store_true", help="skip the long drills, and let kinds go unstruck"
    )
    parser.add_argument("--controls", action="store_true")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if options.controls and options.part in ("beyond", "total"):
        parser.error(f"{options.part} has no controls")

    folder = Path(tempfile.mkdtemp(prefix="canarium-campaign-"))
    result = total(map(saved, options.files)) if options.part == "total" else play(options, folder)
    if options.json:
        print(json.dumps({"part": options.part, **vars(result)}, indent=2))
    else:
        show(result)
    if has_found := any(result.findings.values()) and options.part != "total":
        print(f"The stores and the transcripts are in {folder}.", file=sys.stderr)
    if not has_found:
        shutil.rmtree(folder)
    if unstruck := [] if options.short else result.never_struck:
        print(f"These never struck: {', '.join(unstruck)}.", file=sys.stderr)
    sys.exit(options.part != "beyond" and bool(unstruck or any(result.findings.values())))


if __name__ == "__main__":
    main()
