"""A short fault campaign, and proof that each of its counts can rise."""

import json
import subprocess
import sys

from tests.support.programs import ROOT, program


def campaign(*options):
    command = [sys.executable, "-m", "benchmarks.fault_campaign", "--json", *options]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def test_a_short_campaign_breaks_no_promise():
    program("initdb")
    result = campaign("--runs", "80", "--installations", "4")
    assert list(result["violations"].values()) == [[]] * 7

    figures = result["figures"]
    assert sum(figures["runs by store"].values()) >= 80
    assert set(figures["runs by store"]) == {"SQLite", "PostgreSQL"}
    assert sum(passes > 0 for passes in figures["passes by service"].values()) == 7
    for trouble in ("a provider fault", "SIGKILL", "a receiver outage", "Prefect killed"):
        assert figures["runs that met"][trouble], trouble
    assert figures["other"]["agent processes killed"]


def test_each_count_rises_when_its_safeguard_is_disabled():
    figures = campaign("--controls")["figures"]
    assert len(figures) == 6
    for place, counts in enumerate(figures.values()):
        assert list(counts.values())[place] > 0
