"""Measure Canarium beside its peers, and print a Markdown table. Exits 1 if a target is missed."""

import argparse
import os
import platform
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from measuring import HEADING

# Each is a module here whose `compare(folder, repeats)` yields rows. The flow comes last because it leaves
# Prefect's settings and threads in this process.
BENCHMARKS = [
    "round_trip",
    "many_scenarios",
    "long_history",
    "large_config",
    "growth",
    "dashboard",
    "notices",
    "drafting",
    "start_up",
    "action_tests",
    "guarded_reads",
    "serving",
    "flow_overhead",
]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=BENCHMARKS)
    parser.add_argument("--repeats", type=int, default=5, help="rounds of the slowest work (default: 5)")
    options = parser.parse_args()
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")
    # These could point a benchmark at a real installation's database or Prefect server.
    for name in [name for name in os.environ if name.startswith(("CANARIUM_", "PREFECT_"))]:
        del os.environ[name]

    print(f"Python {platform.python_version()}, {os.cpu_count()} {platform.machine()} cores, ", end="")
    print(f"load {os.getloadavg()[0]:.1f} at the start, --repeats {options.repeats}\n\n{HEADING}")
    all_met = True
    for name in (name for name in BENCHMARKS if name in options.only):
        with tempfile.TemporaryDirectory() as folder:
            for row in import_module(name).compare(Path(folder), options.repeats):
                print(row, flush=True)
                all_met &= row.is_met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
