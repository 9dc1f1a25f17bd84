import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from click.testing import CliRunner

from canarium.cli import COMMANDS, main
from canarium.fakes.faults import Fault


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(main, arguments, catch_exceptions=False)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(cli, name):
    result = cli(name, "--help")
    assert (result.exit_code, result.stdout.split()[0]) == (0, "Usage:")


def test_a_misspelt_command_gets_a_suggestion(cli):
    result = cli("swep")
    assert (result.exit_code, "Did you mean 'sweep'" in result.stderr) == (2, True)


def test_init_writes_a_config_that_checks_and_never_replaces_one(cli, tmp_path, monkeypatch):
    missing = cli("check")
    assert (missing.exit_code, "canarium init" in missing.stderr) == (2, True)
    assert cli("init").exit_code == 0
    for command in (["check"], ["run", "--direct"]):
        refused = cli(*command)
        assert (refused.exit_code, "CALDAV_URL is unset" in refused.stderr) == (2, True)
    monkeypatch.setenv("CALDAV_URL", "http://127.0.0.1:1")
    monkeypatch.setenv("CALDAV_PASSWORD", "secret")
    assert cli("check").exit_code == 0
    assert not (tmp_path / ".canarium").exists()
    (tmp_path / "canarium.toml").write_text("# mine")
    assert cli("init").exit_code == 2
    assert (tmp_path / "canarium.toml").read_text() == "# mine"


def test_the_config_can_be_named_in_three_ways(cli, calendar_canary, monkeypatch):
    path = str(calendar_canary.path.rename("other.toml"))
    assert [cli("--config", path, "check").exit_code, cli("check", "--config", path).exit_code] == [0, 0]
    monkeypatch.setenv("CANARIUM_CONFIG", path)
    assert cli("check").exit_code == 0


def test_json_output_is_only_json(cli, calendar_canary):
    ran = json.loads(cli("run", "--direct", "--json").stdout)
    assert [run["outcome"] for run in ran["runs"]] == ["passed"]
    assert json.loads(cli("runs", "--json").stdout)["runs"] == ran["runs"]
    assert json.loads(cli("report", "--json").stdout)["recent_runs"] == ran["runs"]


def test_a_leftover_shows_in_every_exit_status_until_it_is_forgotten(cli, calendar_canary, dav):
    calendar_canary.configure(cleanup_attempts=1)
    dav.faults.add(Fault.IGNORE_DELETE)
    assert cli("run", "--direct").stdout.startswith("cleanup_failed")
    assert [cli(name).exit_code for name in ("report", "sweep", "leftovers")] == [1, 1, 1]
    (line,) = cli("leftovers").stdout.splitlines()
    leftover_id, scenario_id, why, state, _, _ = line.split("\t")
    assert (scenario_id, state, "NotProvenGone" in why) == ("calendar.round.trip", "exists", True)
    assert cli("leftovers", "forget", leftover_id).exit_code == 0
    assert [cli(name).exit_code for name in ("sweep", "leftovers")] == [0, 0]


def test_a_terminal_gets_progress_and_tables(calendar_canary):
    def on_terminal(*arguments):
        reader, terminal = pty.openpty()
        command, output = [sys.executable, "-m", "canarium", *arguments], b""
        environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
        with subprocess.Popen(command, cwd=calendar_canary.folder, stdout=terminal, env=environment):
            os.close(terminal)
            with suppress(OSError):
                while chunk := os.read(reader, 4096):
                    output += chunk
        os.close(reader)
        return output.decode()

    progress = on_terminal("run", "--direct")
    assert "exercise" in progress
    assert "passed" in progress
    assert "Latest evidence" in on_terminal("report")
    assert "\x1b" not in calendar_canary.command("report").stdout


def test_a_run_needs_no_standard_output(calendar_canary):
    command = ["sh", "-c", 'exec "$0" -m canarium run --direct >&-', sys.executable]
    done = subprocess.run(command, cwd=calendar_canary.folder, stderr=subprocess.PIPE, check=False)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_output_to_a_full_disk_is_named(calendar_canary):
    command = ["sh", "-c", 'exec "$0" -m canarium report >/dev/full', sys.executable]
    done = subprocess.run(command, cwd=calendar_canary.folder, stderr=subprocess.PIPE, check=False)
    assert done.returncode != 0
    assert done.stderr.startswith(b"Error: No space left")
