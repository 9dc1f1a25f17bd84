"""The job in docs/ci.md, each time in a fresh checkout, with one job killed after its write."""

import os
import signal
import subprocess
import threading
from xml.etree import ElementTree

import pytest

from canarium.fakes.faults import Fault, Kind
from canarium.fakes.tracker import FakeTracker
from tests.support.manual import first_sample

pytestmark = [pytest.mark.slow, pytest.mark.long]

CONFIG = """
[canary]
target_profile = "staging"
scenario_files = ["scenarios.yaml"]
scenario_ids = ["tracker.issue"]

[profiles.staging]
tools = ["tracker"]
"""


def test_the_next_job_removes_a_killed_jobs_item(tmp_path):
    script = first_sample("ci.md", "sh").replace("/var/lib/canarium-ci", str(tmp_path / "state"))

    def job(name):
        (checkout := tmp_path / name).mkdir()
        (checkout / "canarium.toml").write_text(CONFIG + tracker.tool_table())
        (checkout / "scenarios.yaml").write_text(first_sample("tutorial.md", "yaml"))
        return subprocess.Popen(
            ["sh", "-ec", script],
            cwd=checkout,
            env=os.environ | {"REPORTS": str(tmp_path / "reports")},
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    with FakeTracker() as tracker:
        written = threading.Event()
        tracker.faults.add(Fault.HANG_AFTER_WRITE)
        tracker.on_request = lambda kind: written.set() if kind is Kind.CREATE else None
        with job("killed") as killed:
            while not written.wait(0.05):
                assert killed.poll() is None, killed.communicate()
            os.killpg(killed.pid, signal.SIGKILL)
        assert len(tracker.issues) == 1
        tracker.faults.clear()
        with job("next") as following:
            log = following.communicate()[0]
        assert (following.returncode, tracker.issues) == (0, {}), log

    assert "Settled a dead run of tracker.issue" in log and "Closed leftover cnr" in log
    assert {file.name for file in (tmp_path / "next").iterdir()} == {"canarium.toml", "scenarios.yaml"}
    (case,) = ElementTree.parse(tmp_path / "reports" / "canarium.xml").iter("testcase")
    assert (case.get("name"), case.find("failure"), case.find("error")) == ("tracker.issue", None, None)
