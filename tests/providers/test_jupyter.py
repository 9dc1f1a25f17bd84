import json
import uuid
from functools import partial
from urllib.parse import quote, unquote

import pytest
from websockets.frames import Frame, Opcode
from websockets.server import ServerProtocol

from canarium.errors import ConfigError
from canarium.testing import Fault, FaultTests, FaultyServer, Harness, Kind, Response, json_response
from tests.support.jupyter import jupyter

NOTEBOOK = "notebook.round.trip"


class FakeJupyter(FaultyServer):
    """For faults, where a real kernel for each test would take too long. Its kernel can only reverse text."""

    def __init__(self):
        super().__init__()
        self.sessions, self.files = {}, {}
        self.answer = lambda code: "".join(code.split('"')[1:2])[::-1] + "\n"

    def __enter__(self):
        super().__enter__()
        fake = self

        class Upgrading(self._server.RequestHandlerClass):
            def do_GET(self):
                return fake._channels(self) if "upgrade" in self.headers else self._answer()

        self._server.RequestHandlerClass = Upgrading
        return self

    def items(self):
        return [*(session["path"] for session in self.sessions.values()), *self.files]

    def kind(self, request):
        is_new = request.method == "PUT" and request.path.removeprefix("/api/contents/") not in self.files
        kinds = {"POST": Kind.CREATE, "DELETE": Kind.DELETE, "GET": Kind.READ}
        return Kind.CREATE if is_new else kinds.get(request.method, Kind.OTHER)

    def pretend(self, request):
        return json_response({"id": "1", "path": "", "kernel": {"id": "1"}})

    def serve(self, request):
        if request.headers.get("authorization") != f"token {self.secret}":
            return json_response({"message": "Forbidden"}, 403)
        match request.method, *map(unquote, request.path.split("/")[2:]):
            case "POST", "sessions":
                key = str(uuid.uuid4())
                self.sessions[key] = {"id": key, "path": request.json()["path"], "kernel": {"id": f"k-{key}"}}
                return json_response(self.sessions[key], 201)
            case "GET", "sessions":
                return json_response(list(self.sessions.values()))
            case "GET", "kernelspecs":
                return json_response({"kernelspecs": {"python3": {}}})
            case "GET", "kernels":
                return json_response([session["kernel"] for session in self.sessions.values()])
            case "GET", "contents", "":
                return json_response(
                    {"type": "directory", "content": [{"path": path} for path in self.files]}
                )
            case "GET", "contents", path if path in self.files:
                return json_response(self.files[path])
            case "PUT", "contents", path:
                self.files[path] = request.json()
                return json_response({"path": path}, 201)
            case "DELETE", _, key if self.sessions.pop(key, None) or self.files.pop(key, None):
                return Response(204)
        return Response(404)

    def _channels(self, handler):
        protocol, handler.close_connection = ServerProtocol(), True
        protocol.receive_data(handler.raw_requestline + handler.headers.as_bytes().replace(b"\n", b"\r\n"))
        protocol.send_response(protocol.accept(protocol.events_received()[0]))
        while b"" not in (data := protocol.data_to_send()):
            handler.wfile.write(b"".join(data))
            if not (received := handler.rfile.read1()):
                return
            protocol.receive_data(received)
            for event in protocol.events_received():
                if isinstance(event, Frame) and event.opcode is Opcode.TEXT:
                    request = json.loads(event.data)
                    printed = {"name": "stdout", "text": self.answer(request["content"]["code"])}
                    for kind, content in (("stream", printed), ("status", {"execution_state": "idle"})):
                        message = {"header": {"msg_type": kind}, "parent_header": request["header"]}
                        protocol.send_text(json.dumps(message | {"content": content}).encode())
        handler.wfile.write(b"".join(data))


@pytest.fixture
def service():
    with FakeJupyter() as service:
        yield service


@pytest.fixture
def canary(tmp_path, service):
    return Harness(tmp_path, NOTEBOOK, table(service.url, service.secret))


def table(url, token):
    return f'[tools.lab]\ntype = "jupyter"\nurl = "{url}"\ntoken = "{token}"'


@pytest.mark.slow
class TestSharedFaults(FaultTests):
    lags = False
    short_timeout = 2


@pytest.mark.action(*(f"notebook.kernel.{verb}" for verb in ("start", "list", "stop")))
@pytest.mark.action(*(f"notebook.file.{verb}" for verb in ("save", "read", "list", "delete")))
@pytest.mark.action("notebook.cell.execute", "notebook.markdown.add")
def test_a_run_passes_only_while_the_kernel_computes(canary, service):
    assert canary.run().outcome == "passed", canary.details
    service.answer = lambda code: code
    run = canary.run()
    assert (run.error_class, run.failed_phase, service.items()) == ("VerificationFailed", "verify", [])


def test_the_kernel_outlasts_a_failed_delete_to_empty_the_trash_but_not_a_sweep(canary, service):
    answer, files_at_purge = service.answer, []

    def note(code):
        if "Trash" in code:
            files_at_purge.append(len(service.files))
        return answer(code)

    service.answer = note
    service.faults.add(Fault.DELETE_503_ONCE)
    assert canary.skip_pauses().run().outcome == "passed", canary.details
    assert files_at_purge == [0]
    service.pretend, service.kind = lambda request: Response(204), partial(only_files_are_deleted, service)
    service.faults.add(Fault.IGNORE_DELETE)
    assert canary.run().outcome == "cleanup_failed"
    assert (len(canary.sweep().still_open), service.sessions) == (1, {})


def only_files_are_deleted(service, request):
    return FakeJupyter.kind(service, request) if "/contents/" in request.path else Kind.OTHER


def test_an_address_with_its_token_is_refused_without_quoting_it(tmp_path):
    with pytest.raises(ConfigError, match="`token` key") as error:
        Harness(tmp_path, NOTEBOOK, table("http://127.0.0.1:1/lab?token=hush-hush", "x")).run()
    assert "hush" not in str(error.value)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with jupyter(tmp_path_factory.mktemp("jupyter")) as server:
        yield server


@pytest.mark.slow
class TestOnJupyterServer:
    def test_it_passes_and_leaves_other_work_alone(self, tmp_path, server):
        (folder := server.root / "carnets d'été #1").mkdir()
        (folder / "mine.txt").write_text("mine")
        (folder / "binned.txt").write_text("mine")
        server.request("DELETE", f"/api/contents/{quote(folder.name)}/binned.txt")
        (folder / ".ipynb_checkpoints").rmdir()
        mine = server.request("POST", "/api/sessions", json={"path": "mine.ipynb", "type": "notebook"}).json()
        canary = Harness(
            tmp_path, NOTEBOOK, table(f"{server.url}/lab", server.token), notebook_folder=folder.name
        )
        assert canary.run().outcome == "passed", canary.details
        assert [kernel["id"] for kernel in server.request("GET", "/api/kernels").json()] == [
            mine["kernel"]["id"]
        ]
        assert [file.name for file in folder.iterdir()] == ["mine.txt"]
        assert list(server.root.parent.rglob("*canary-cnr*")) == []
        assert len(list(server.root.parent.rglob("Trash/*/binned.txt*"))) == 2

    @pytest.mark.parametrize(
        ("token", "keys", "error_class"),
        [
            ("wrong", {}, "AuthenticationFailed"),
            (None, {"notebook_folder": "nowhere"}, "Misconfigured"),
            (None, {"notebook_kernel": "cobol"}, "Misconfigured"),
        ],
    )
    def test_a_wrong_setting_is_named_and_owes_nothing(self, tmp_path, server, token, keys, error_class):
        canary = Harness(tmp_path, NOTEBOOK, table(server.url, token or server.token), **keys)
        assert (canary.run().error_class, canary.leftovers()) == (error_class, []), canary.details
