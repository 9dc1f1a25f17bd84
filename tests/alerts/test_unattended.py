"""`run` and `sweep` from a timer, where nobody reads the exit code."""

import os
import pty
import subprocess
import sys
from functools import partial

import pytest

from canarium.fakes.faults import Fault
from tests.support.pager import command, kinds
from tests.support.trackers import SCENARIO, yaml_canary

RUN = ("run", "--direct")


@pytest.fixture
def canary(tmp_path, tracker, receiver):
    (tmp_path / "token").write_text(tracker.secret)
    canary = yaml_canary(tmp_path, tracker.tool_table().replace(tracker.secret, "${file:token}"))
    canary.notify(receiver.apprise_url)
    return canary


def spoil(canary, name):
    """Returns what mends it."""
    file = canary.folder / name
    mend = partial(file.write_text, file.read_text())
    file.write_text("" if name == "token" else f"oops: [\n{file.read_text()}")
    return mend


@pytest.mark.parametrize("name", ["canarium.toml", "scenarios.yaml", "token"])
@pytest.mark.parametrize("arguments", [RUN, (*RUN, SCENARIO), (*RUN, "--profile", "test")])
def test_a_config_that_breaks_is_told_once_and_so_is_its_mending(canary, cli, receiver, name, arguments):
    assert cli(*arguments).exit_code == 0
    mend = spoil(canary, name)
    for _ in range(2):
        assert cli(*arguments).exit_code == 2
        cli("sweep")
    assert kinds(receiver) == ["trouble"]
    mend()
    assert [cli(*arguments).exit_code for _ in range(2)] == [0, 0]
    assert kinds(receiver) == ["trouble", "ended"]


@pytest.mark.parametrize("name", ["scenarios.yaml", "token"])
@pytest.mark.parametrize("arguments", [RUN, ("sweep",), ("notify", "retry")])
def test_waiting_notices_are_sent_all_the_same(canary, cli, tracker, receiver, name, arguments):
    canary.run()
    tracker.faults.add(Fault.OUTAGE)
    receiver.down = True
    assert canary.run().starts_regression
    receiver.down = False
    spoil(canary, name)
    cli(*arguments)
    assert kinds(receiver).count("regression") == 1


def test_a_config_that_never_ran_pages_nobody(canary, cli, receiver):
    spoil(canary, "scenarios.yaml")
    assert (cli(*RUN).exit_code, receiver.titles, (canary.folder / ".canarium").exists()) == (2, [], False)


@pytest.mark.parametrize("arguments", [("no.such.scenario",), ("--profile", "tset")])
def test_nor_does_a_mistyped_argument(canary, cli, receiver, arguments):
    canary.run()
    assert (cli(*RUN, *arguments).exit_code, receiver.titles) == (2, [])


@pytest.mark.slow
def test_nor_does_a_mistake_that_someone_sees_at_a_terminal(canary, receiver):
    canary.run()
    spoil(canary, "scenarios.yaml")
    ends = pty.openpty()
    done = subprocess.run(
        [sys.executable, "-m", "canarium", *RUN], cwd=canary.folder, stderr=ends[1], check=False
    )
    for end in ends:
        os.close(end)
    assert (done.returncode, receiver.titles) == (2, [])


def test_its_notice_is_listed_while_it_waits_and_can_be_retried(canary, cli, receiver):
    canary.run()
    spoil(canary, "scenarios.yaml")
    receiver.down = True
    cli(*RUN)
    listed = cli("notify", "list")
    assert (listed.exit_code, "config trouble" in listed.output) == (1, True)
    receiver.down = False
    assert (cli("notify", "retry").exit_code, kinds(receiver)) == (0, ["trouble"])


def test_the_trouble_of_a_scenario_that_is_no_longer_selected_ends(canary, cli, receiver):
    canary.run()
    spoil(canary, "token")
    cli(*RUN, SCENARIO)
    canary.configure(scenario_ids=[], enabled=False)
    cli("sweep")
    assert kinds(receiver) == ["trouble", "ended"]


def test_a_config_that_selects_nothing_any_more_is_told(canary, cli, receiver):
    canary.run()
    canary.configure(scenario_ids=[], enabled=False)
    assert (cli(*RUN).exit_code, kinds(receiver)) == (2, ["trouble"])


def test_two_spellings_of_the_path_are_one_config(canary, cli, receiver):
    canary.run()
    spoil(canary, "canarium.toml")
    cli(*RUN)
    command(canary.folder / ".canarium" / ".." / "canarium.toml", *RUN)
    assert kinds(receiver) == ["trouble"]


def test_a_token_that_was_pasted_into_a_reference_is_not_passed_on(canary, cli, receiver):
    canary.run()
    token = "ghp_" + "a1" * 18
    canary.path.write_text(canary.path.read_text().replace("file:token", f"env:{token}"))
    cli(*RUN)
    assert kinds(receiver) == ["trouble"] and token not in str(
        [request.body for request in receiver.requests]
    )


def test_a_mistyped_selection_closes_no_incident(canary, cli, tracker, receiver):
    canary.run()
    tracker.faults.add(Fault.OUTAGE)
    canary.run()
    canary.configure(scenario_ids=["tracker.round.trp"])
    cli("notify", "retry")
    assert kinds(receiver) == ["regression"]


@pytest.mark.slow
def test_a_secret_in_a_pipe_is_not_waited_for_a_second_time(canary, receiver):
    canary.run()
    (pipe := canary.folder / "token").unlink()
    os.mkfifo(pipe)
    with canary.start(*RUN) as process:
        try:
            pipe.write_text("")
            assert (process.wait(60), kinds(receiver)) == (2, ["trouble"])
        finally:
            process.kill()
