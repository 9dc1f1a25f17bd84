"""Real git, over a path and over HTTP."""

import base64
import os
import subprocess
from dataclasses import replace

import pytest

from canarium.errors import ConfigError
from canarium.fakes.faults import TAG
from canarium.testing import Fault, FaultTests, FaultyServer, Harness, Kind, Response
from tests.support.programs import program

pytestmark = pytest.mark.slow

WORKSPACE = "workspace.round.trip"
NOTHING = b"0" * 40


def git(repository, *arguments, **options):
    command = [
        program("git"),
        "-C",
        repository,
        "-c",
        "user.name=T",
        "-c",
        "user.email=t@localhost",
        *arguments,
    ]
    return subprocess.run(command, capture_output=True, check=True, **options).stdout


def branches(repository):
    return git(repository, "for-each-ref", "--format=%(refname:short)").decode().split()


@pytest.fixture
def remote(tmp_path):
    """With branches of its own, of which one would be in the way of `canary/…`."""
    git(tmp_path, "init", "--bare", "--initial-branch=main", remote := tmp_path / "dépôt one.git")
    commit = git(remote, "commit-tree", "-m", "First", git(remote, "mktree", input=b"").strip()).strip()
    for name in ("main", "canary"):
        git(remote, "branch", name, commit)
    return remote


class GitOverHttp(FaultyServer):
    can_have = set(Fault) - {Fault.SLOW_DELETE}  # git has no way to accept a push for later.

    def __init__(self, remote):
        super().__init__()
        self.remote = remote

    def items(self):
        return branches(self.remote)

    def kind(self, request):
        if request.path.endswith("git-receive-pack"):
            return Kind.DELETE if request.body[45:85] == NOTHING else Kind.CREATE
        return Kind.READ

    def pretend(self, request):
        def line(data):
            return b"%04x%s" % (len(data) + 4, data)

        ref = request.body[86:].partition(b"\0")[0]
        return Response(200, line(b"\1" + line(b"unpack ok\n") + line(b"ok %s\n" % ref) + b"0000") + b"0000")

    def lookalike(self, request):
        head, length = request.body[4:].partition(b"\0"), int(request.body[:4], 16) + 1
        renamed = TAG.sub(r"\g<0>0", head[0].decode()).encode()
        return replace(request, body=b"%04x%s\0%s" % (length, renamed, head[2]))

    def corrupted(self, request):
        return replace(
            request, body=request.body[:45] + git(self.remote, "rev-parse", "main")[:40] + request.body[85:]
        )

    def serve(self, request):
        if (
            request.headers.get("authorization")
            != f"Basic {base64.b64encode(f'git:{self.secret}'.encode()).decode()}"
        ):
            return Response(401, headers={"WWW-Authenticate": "Basic"})
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.remote),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "git",
            "REQUEST_METHOD": request.method,
            "PATH_INFO": request.path,
            "QUERY_STRING": request.target.partition("?")[2],
            "CONTENT_TYPE": request.headers.get("content-type", ""),
        }
        head, _, body = git(self.remote, "http-backend", env=env, input=request.body).partition(b"\r\n\r\n")
        return Response(200, body, dict(line.split(": ") for line in head.decode().splitlines()))


@pytest.mark.long
class TestSharedFaults(FaultTests):
    lags = False
    short_timeout = 4

    def test_a_stalled_service_times_out_and_cleanup_still_runs(self, canary, service):
        """git gives up at once on an answer that drips nonsense, so only silence stalls it."""
        super().test_a_stalled_service_times_out_and_cleanup_still_runs(
            canary, service, Fault.HANG_AFTER_WRITE
        )

    @pytest.fixture
    def service(self, remote):
        with GitOverHttp(remote) as service:
            yield service

    @pytest.fixture
    def canary(self, tmp_path, service):
        table = f'[tools.origin]\ntype = "git"\nurl = "{service.url}/"\npassword = "{service.secret}"'
        return Harness(tmp_path, WORKSPACE, table)


def at(folder, url):
    return Harness(folder, WORKSPACE, f'[tools.origin]\ntype = "git"\nurl = "{url}"')


def hook(remote, name, script):
    (file := remote / "hooks" / name).write_text(f"#!/bin/sh\n{script}\n")
    file.chmod(0o755)


@pytest.mark.action(*(f"workspace.branch.{verb}" for verb in ("push", "fetch", "list", "delete")))
def test_a_branch_is_pushed_and_deleted_whatever_the_users_own_git_settings(tmp_path, remote, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".gitconfig").write_text("[commit]\ngpgSign = true\n[push]\ngpgSign = true\n")
    hook(remote, "post-receive", "cat >> received")
    canary = at(tmp_path, remote.name)
    assert canary.run().outcome == "passed", canary.details
    made, deleted = (line.split() for line in (remote / "received").read_text().splitlines())
    assert (made[0], deleted[1], made[2]) == (NOTHING.decode(), NOTHING.decode(), deleted[2])
    assert branches(remote) == ["canary", "main"]


def test_a_remote_that_forbids_deletes_keeps_the_branch_on_record(tmp_path, remote):
    git(remote, "config", "receive.denyDeletes", "true")
    canary = at(tmp_path, remote)
    canary.configure(cleanup_attempts=1)
    run = canary.run()
    assert (run.outcome, run.error_class, len(branches(remote))) == ("cleanup_failed", "PermissionDenied", 3)
    git(remote, "config", "receive.denyDeletes", "false")
    assert (canary.sweep().still_open, len(branches(remote))) == ([], 2)


def test_a_missing_remote_is_named_and_owes_nothing(tmp_path):
    canary = at(tmp_path, "nowhere.git")
    assert (canary.run().error_class, canary.leftovers()) == ("Misconfigured", [])


@pytest.mark.parametrize("url", ["https://me:hush@127.0.0.1/a.git", "--upload-pack=true"])
def test_an_address_that_holds_a_password_or_is_an_option_is_refused(tmp_path, url):
    with pytest.raises(ConfigError, match=r"tools\.origin\.url"):
        at(tmp_path, url).run()
