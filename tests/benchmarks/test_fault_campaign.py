"""A short fault campaign, and proof that it can fail."""

import json
import subprocess
import sys

import pytest

from tests.support.programs import ROOT, program

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

STRUCK = "times that each kind struck"


def command(*options):
    arguments = [sys.executable, "-m", "benchmarks.fault_campaign", *options]
    return subprocess.run(arguments, cwd=ROOT, capture_output=True, text=True)


def campaign(*options, needs):
    """Its figures, once it has found nothing."""
    for name in needs.split():
        program(name)
    done = command(*options, "--json", "--short")
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)["figures"]


@pytest.mark.long
def test_tampering_with_real_servers_breaks_no_promise():
    figures = campaign("proxied", "--runs", "60", needs="gitea kinto")
    assert figures["runs"]["tampered with"] >= 60
    assert len(figures["tampered runs by scenario"]) == 6
    assert set(figures["tampered runs by outcome"]) == {"passed", "failed", "cleanup_failed"}


@pytest.mark.long
def test_a_sample_of_the_drills_ends_as_each_must():
    assert campaign("drills", "--runs", "70", needs="gitea kinto")["drills"]["alone"] >= 15


@pytest.mark.long
def test_killing_and_racing_processes_breaks_no_promise():
    figures = campaign("processes", "--runs", "1", needs="initdb")
    assert set(figures["runs by store"]) == {"SQLite", "PostgreSQL"}
    assert sum(passes > 0 for passes in figures["passes by service"].values()) == 7
    for trouble in ("a provider fault", "SIGKILL", "a receiver outage", "a PostgreSQL outage"):
        assert figures["runs that met"][trouble], trouble


@pytest.mark.long
def test_serve_and_two_workers_break_no_promise():
    figures = campaign("served", "--runs", "1", needs="initdb")
    assert figures["runs"]["as flows"] and figures["runs"]["direct"]
    assert figures[STRUCK]["flow_killed"] and figures[STRUCK]["postgresql_away_for_3_seconds"]


@pytest.mark.long
@pytest.mark.parametrize("part", ["proxied", "drills"])
def test_each_safeguard_that_is_disabled_is_found(part):
    risen = campaign(part, "--controls", needs="gitea kinto")["controls"]
    assert len(risen) == 6 and all(risen.values())


@pytest.mark.parametrize(
    ("strikes", "found", "status"), [((0, 2), [], 0), ((0, 0), [], 1), ((1, 1), ["run 7"], 1)]
)
def test_the_total_fails_on_a_finding_or_a_kind_that_struck_in_no_batch(tmp_path, strikes, found, status):
    for number, times in enumerate(strikes):
        batch = {"part": "drills", "findings": {"false passes": found}, "figures": {STRUCK: {"odd": times}}}
        (tmp_path / f"{number}.json").write_text(json.dumps(batch))
    done = command("total", *tmp_path.iterdir())
    assert (done.returncode, f"{sum(strikes)} odd" in done.stdout) == (status, True), done.stderr
