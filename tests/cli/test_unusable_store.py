"""The real command on a store that it cannot use: a clear error, and no write that is not on record."""

import resource
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from canarium.evidence.migrations import VERSION_TABLE
from canarium.fakes.faults import TAG, Kind
from canarium.fakes.matrix import ROOM_ID, FakeMatrix
from canarium.testing import Harness

pytestmark = pytest.mark.slow

RUN = ("run", "--direct")
COMMANDS = [RUN, ("sweep",), ("report",)]


@pytest.fixture
def service():
    with FakeMatrix() as server:
        yield server


@pytest.fixture
def canary(tmp_path, service):
    canary = Harness(tmp_path, "chat.matrix.round.trip", service.tool_table(), matrix_room_id=ROOM_ID)
    canary.configure(cleanup_attempts=1)
    assert canary.run().outcome == "passed"
    service.requests.clear()
    return canary


@pytest.fixture
def file(canary):
    return canary.folder / ".canarium" / "canarium.db"


def assert_refused(process, cause):
    stdout, stderr = process.communicate()
    assert (process.returncode, "passed" in stdout, "Traceback" in stderr) == (1, False, False), stderr
    assert cause in stderr.splitlines()[-1]


def assert_all_refuse(canary, cause):
    for process in [canary.start(*command) for command in COMMANDS]:
        assert_refused(process, cause)


def fill_disk(pid=0):
    """From now on every write of that process to a file fails."""
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, 0))


needs_prlimit = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="only Linux has prlimit")


@needs_prlimit
@pytest.mark.parametrize("is_first_use", [True, False])
def test_nothing_starts_on_a_full_disk(canary, service, file, is_first_use):
    if is_first_use:
        file.parent.rename(canary.folder / "elsewhere")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [sys.executable, "-m", "canarium", *RUN]
    process = subprocess.Popen(command, cwd=canary.folder, preexec_fn=fill_disk, **pipes)
    assert_refused(process, "the state folder cannot be used" if is_first_use else "space")
    assert service.requests == []
    assert canary.run().outcome == "passed"
    assert (file.parent / ".gitignore").read_text() == "*\n"


@needs_prlimit
@pytest.mark.parametrize(("moment", "writes"), [(Kind.READ, 0), (Kind.CREATE, 1), (Kind.DELETE, 1)])
def test_a_disk_that_fills_during_a_run_loses_no_item(canary, service, moment, writes):
    service.on_request = lambda kind: fill_disk(process.pid) if kind is moment else None
    process = canary.start(*RUN)
    stdout, _ = process.communicate()
    assert (process.returncode, stdout.split()[0], "space" in stdout) == (1, "skipped", True)
    service.on_request = lambda kind: None

    sent = [TAG.search(r.body.decode())[0] for r in service.requests if service.kind(r) is Kind.CREATE]
    assert len(sent) == writes
    assert [leftover.tag for leftover in canary.leftovers()] == sent
    assert ([run.outcome for run in canary.sweep().settled], service.items()) == (["skipped"], [])
    canary.advance(days=1)
    assert (canary.run().outcome, canary.leftovers()) == ("passed", [])


@pytest.mark.long
def test_a_locked_database_is_named_and_can_still_be_read(canary, service, file):
    with closing(sqlite3.connect(file)) as other:
        other.execute("BEGIN IMMEDIATE")
        run = canary.start(*RUN)
        assert "passed" in canary.command("runs").stdout
        assert_refused(run, "another program keeps it locked")
    assert service.requests == []


@pytest.mark.parametrize("start", [0, 4096], ids=["from the header on", "after the first page"])
def test_a_corrupt_database_is_named_and_left_alone(canary, service, file, start):
    sound = file.read_bytes()
    file.write_bytes(damaged := sound[:start].ljust(len(sound), b"\xa5"))
    assert_all_refuse(canary, "corrupt")
    assert (service.requests, file.read_bytes()) == ([], damaged)


def test_a_database_from_a_newer_version_is_refused(database_url, canary, service):
    with canary.assembly() as assembly, assembly.store.write() as session:
        session.connection().exec_driver_sql(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    assert_all_refuse(canary, "newer Canarium")
    assert service.requests == []


def test_an_emptied_database_is_not_taken_for_a_new_one(canary, service, file):
    file.write_bytes(b"")
    assert_all_refuse(canary, "emptied")
    assert (service.requests, file.read_bytes()) == ([], b"")
    file.unlink()
    assert canary.run().outcome == "passed"


def test_an_empty_file_that_never_was_a_database_becomes_one(tmp_path, service):
    canary = Harness(tmp_path, "chat.matrix.round.trip", service.tool_table(), matrix_room_id=ROOM_ID)
    (tmp_path / ".canarium").mkdir()
    (tmp_path / ".canarium" / "canarium.db").touch()
    assert canary.run().outcome == "passed"


def test_an_emptied_database_that_a_backup_replaces_is_told_of_and_left_alone(canary, file):
    (replaced := file.parent / "replaced" / file.name).parent.mkdir()
    replaced.touch()
    canary.sweep()
    assert ([t.key for t in canary.report().troubles], replaced.read_bytes()) == (["earlier store"], b"")
