"""Each example, run as it stands by the real command."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from canarium.fakes.tracker import FakeTracker
from tests.support.examples import copy_example, install_example_plugin, run_example
from tests.support.programs import program
from tests.support.trackers import yaml_canary

pytestmark = pytest.mark.slow


@pytest.fixture
def tracker(monkeypatch):
    with FakeTracker() as tracker:
        monkeypatch.setenv("TRACKER_URL", tracker.url)
        monkeypatch.setenv("TRACKER_TOKEN", tracker.secret)
        yield tracker


@pytest.fixture
def memory(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(program("mcp-server-memory")).parent), prepend=os.pathsep)
    monkeypatch.setenv("MEMORY_FILE", str(tmp_path / "memory.jsonl"))
    return copy_example("mcp-memory", tmp_path)


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", install_example_plugin(tmp_path / "site"))
    return copy_example("plugin", tmp_path)


def test_the_http_example_passes(tmp_path, tracker):
    code, runs = run_example(copy_example("http", tmp_path))
    assert (code, runs["tracker.round.trip"]["action_ids"], tracker.items()) == (
        0,
        ["tracker.issue.create"],
        [],
    )


def test_the_memory_example_passes_and_keeps_other_memories(tmp_path, memory):
    other = '{"type":"entity","name":"Ada","entityType":"person","observations":[]}'
    (tmp_path / "memory.jsonl").write_text(other + "\n\n")
    code, runs = run_example(memory)
    assert code == 0, runs
    # The server rewrote the file, which shows that it is the one that it used.
    assert (tmp_path / "memory.jsonl").read_text() in (other, other + "\n")


def test_an_mcp_tools_error_is_never_absence(memory):
    file = memory / "scenarios.yaml"
    file.write_text(file.read_text().replace('{query: "${tag}"}', "{query: 1}"))
    config = memory / "canarium.toml"
    config.write_text(config.read_text().replace("[canary]", "[canary]\ncleanup_attempts = 1"))
    run = run_example(memory)[1]["memory.round.trip"]
    assert (run["outcome"], run["error_class"]) == ("failed", "ProviderError")
    assert len(run["steps"]) == 1, "it went on to write"


def test_the_filesystem_example_passes_and_keeps_other_files(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(program("mcp-server-filesystem")).parent), prepend=os.pathsep)
    (folder := tmp_path / "my files").mkdir()
    (folder / "notes.txt").write_text("mine")
    monkeypatch.setenv("CANARY_FOLDER", str(folder))
    code, runs = run_example(copy_example("mcp-filesystem", tmp_path))
    assert (code, [file.name for file in folder.iterdir()]) == (0, ["notes.txt"]), runs


@pytest.mark.parametrize(("within", "error_class"), [(0, "ProviderError"), (0.1, "VerificationFailed")])
def test_an_mcp_tools_error_means_not_yet_only_to_a_verify_that_waits(tmp_path, within, error_class):
    tool = f'[tools.files]\ntype = "mcp"\ncommand = ["{program("mcp-server-filesystem")}", "{tmp_path}"]'
    step = {"tool": "files", "call": "read_text_file", "with": {"path": f"{tmp_path}/none"}, "within": within}
    assert yaml_canary(tmp_path, tool, {"read_only": True, "verify": step}).run().error_class == error_class


def test_an_agent_that_only_claims_success_fails_in_verify(tmp_path, tracker):
    _, runs = run_example(copy_example("agent", tmp_path))
    honest, lazy = runs["agent.files.issue"], runs["agent.only.claims"]
    assert (honest["outcome"], tracker.items()) == ("passed", [])
    assert (lazy["outcome"], lazy["failed_phase"], lazy["error_class"]) == (
        "failed",
        "verify",
        "VerificationFailed",
    )


def test_an_agent_hosts_declarations_are_not_established(tmp_path):
    folder = copy_example("agent-host", tmp_path)
    declared = yaml.safe_load((folder / "scenarios.yaml").read_text())["scenarios"]
    code, runs = run_example(folder)
    assert (code, {run["outcome"] for run in runs.values()}) == (1, {"not_established"})
    assert {name: run["action_ids"] for name, run in runs.items()} == {
        n: d["actions"] for n, d in declared.items()
    }


def test_the_plugin_is_found_by_its_entry_point_and_passes(plugin, tracker):
    code, runs = run_example(plugin)
    assert (code, len(runs["issues.round.trip"]["action_ids"]), tracker.items()) == (0, 4, [])


OWN_CLEANUP = """
    def cleanup(self, run):
        for issue in self.ours(run):
            run.saw(str(issue.id))
            run.call("issues.issue.delete", id=issue.id)
        run.eventually(lambda: not self.ours(run), within=2)

    def ours(self, run):
        return [issue for issue in run.call("issues.issue.search", text=run.tag) if issue.title == run.tag]
"""


def test_with_a_cleanup_of_its_own_the_plugin_still_passes_the_fault_tests(plugin, tmp_path):
    source = tmp_path / "site" / "canarium_tracker" / "scenario.py"
    source.write_text(source.read_text().partition("    def find(")[0] + OWN_CLEANUP)
    shutil.rmtree(plugin / "canarium_tracker")
    command = [sys.executable, "-m", "pytest", "-q", "-k", "SharedFaults", f"--basetemp={plugin / 'tmp'}"]
    done = subprocess.run(command, cwd=plugin, capture_output=True, text=True)
    assert (done.returncode, "1 skipped" in done.stdout) == (0, True), done.stdout


def test_the_plugin_passes_its_own_fault_tests_and_gate(plugin):
    command = [sys.executable, "-m", "pytest", "-q", "--action-coverage", f"--basetemp={plugin / 'tmp'}"]
    done = subprocess.run(command, cwd=plugin, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert "All 4 actions have a passing test." in done.stdout
