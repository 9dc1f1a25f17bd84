import os
import signal
import sys
from contextlib import suppress
from dataclasses import replace

import psutil
import pytest
import tomlkit

from canarium.errors import ConfigError
from canarium.fakes.tracker import FakeTracker
from canarium.ports import free_port
from canarium.testing import Fault, FaultTests, FaultyServer, Harness, Kind, Response, json_response
from tests.support.programs import program

pytestmark = pytest.mark.slow

DEPLOYMENT = "deployment.round.trip"

# Each preview is a real web server, which logs every request to the output that it inherited.
UP = 'mkdir -p "previews/$1"; cd "previews/$1"; echo "$1" > version; "$2" -m http.server -b 127.0.0.1 $3 & echo $! >pid'
DOWN = 'kill "$(cat "previews/$1/pid")"; rm -r "previews/$1"'


def canary_of(folder, **keys):
    return Harness(folder, DEPLOYMENT, tomlkit.dumps({"tools": {"preview": {"type": "deployment", **keys}}}))


@pytest.fixture
def local(tmp_path):
    (tmp_path / "previews").mkdir()
    port = free_port()

    def local(up=UP, down=DOWN, **keys):
        commands = {
            "deploy": ["sh", "-c", f"{up}; cat pid >> ../../pids", "-", "${tag}", sys.executable, str(port)],
            "list": ["ls", "previews"],
            "teardown": ["sh", "-c", down, "-", "${tag}"],
        }
        return canary_of(tmp_path, **commands | {"url": f"http://127.0.0.1:{port}/version"} | keys)

    yield local
    for pid in running(tmp_path):
        os.kill(pid, signal.SIGKILL)


def running(folder):
    found = []
    for pid in map(int, (folder / "pids").read_text().split() if (folder / "pids").exists() else ()):
        with suppress(psutil.NoSuchProcess):
            found += [pid] if "http.server" in psutil.Process(pid).cmdline() else []
    return found


@pytest.mark.action(*(f"deployment.{verb}" for verb in ("apply", "check", "list", "remove")))
def test_a_local_server_is_deployed_and_torn_down(tmp_path, local):
    canary = local()
    assert canary.run().outcome == "passed", canary.details
    assert (running(tmp_path), list((tmp_path / "previews").iterdir())) == ([], [])


def test_a_preview_that_is_unlisted_but_still_answers_is_not_gone(tmp_path, local):
    canary = local(up=UP.replace("-b", "-d /proc/self/cwd -b"), down='mv "previews/$1" hidden')
    canary.configure(cleanup_attempts=1, cleanup_timeout=4)
    assert (canary.run().outcome, len(running(tmp_path)), len(canary.leftovers())) == ("cleanup_failed", 1, 1)


def test_a_preview_that_reports_another_version_fails_and_is_torn_down(tmp_path, local):
    canary = local(up=UP.replace('echo "$1"', "echo old"))
    canary.configure(deployment_ready_within=1)
    run = canary.run()
    assert (run.error_class, run.failed_phase, running(tmp_path)) == ("VerificationFailed", "verify", [])


def test_an_edited_list_command_that_prints_nothing_closes_nothing(tmp_path, local):
    canary = local(up=UP.partition('; "$2"')[0] + "; touch pid", down="true").skip_pauses()
    canary.configure(cleanup_attempts=1)
    assert (canary.run().outcome, len(canary.leftovers())) == ("failed", 1)
    canary.document["tools"]["preview"]["list"] = ["true"]
    canary.configure()
    assert [left.error_class for left in canary.sweep().still_open] == ["TargetChanged"]


def test_a_url_that_echoes_any_tag_deploys_nothing(tmp_path, local):
    with FakeTracker() as tracker:
        tracker.serve = lambda request: tracker.error(200, request.path)
        run = local(url=tracker.url + "/${tag}").run()
    assert (run.error_class, (tmp_path / "pids").exists()) == ("Misconfigured", False)


def test_a_teardown_that_is_not_aimed_at_the_tag_is_refused(local):
    with pytest.raises(ConfigError, match=r"teardown: put \$\{tag\}"):
        local(teardown=["./down", "--all"]).run()


class Platform(FaultyServer):
    can_have = set(Fault) - {Fault.REDIRECT_WRITE}

    def __init__(self):
        super().__init__()
        self.versions = {}

    def items(self):
        return list(self.versions)

    def kind(self, request):
        return {"PUT": Kind.CREATE, "DELETE": Kind.DELETE}.get(request.method, Kind.READ)

    def pretend(self, request):
        return Response(204)

    def corrupted(self, request):
        return replace(request, body=b"an older version")

    def serve(self, request):
        name = request.path.strip("/")
        if request.method == "PUT":
            self.versions[name.upper() if Fault.RESPELL_TAG in self.faults else name] = request.body
        if not name:
            return json_response(self.items())
        version = (self.versions.pop if request.method == "DELETE" else self.versions.get)(name, None)
        return Response(200, version) if version else Response(404)


@pytest.mark.long
class TestSharedFaults(FaultTests):
    """The commands call a platform's API with curl. An exit code cannot say how a write was answered."""

    lags = False
    test_a_refused_write_raises_no_alarm_and_closes = None

    @pytest.fixture
    def service(self):
        with Platform() as platform:
            yield platform

    @pytest.fixture
    def canary(self, tmp_path, service):
        curl = [program("curl"), "--fail-with-body", "--silent", "-H", "Cache-Control: no-cache"]
        preview = service.url + "/${tag}"
        return canary_of(
            tmp_path,
            deploy=[*curl, "-X", "PUT", "-d", "${tag}", preview],
            list=[*curl, service.url],
            teardown=[*curl, "-X", "DELETE", preview],
            url=preview,
            env={"TOKEN": service.secret},
        )
