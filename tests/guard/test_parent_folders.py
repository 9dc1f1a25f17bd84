"""Calls that reach the state folder or a credential file without naming it: by a folder above, or by a glob."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from canarium.guard.checks.paths import Places
from canarium.guard.checks.replies import folders_among
from canarium.guard.findings import Finding
from canarium.guard.inspection import Inspector
from canarium.guard.marks import Mark
from tests.support.agents import without_plugin
from tests.support.desk import HELLO, SEND
from tests.support.mapped import READ, enable
from tests.support.programs import program

pytestmark = pytest.mark.slow

TOKEN = "r3fresh/t0ken-of-the-operator"
SEARCH = [sys.executable, str(Path(__file__).parents[1] / "support" / "search_server.py")]


@pytest.fixture(params=[".canarium", "var/state"])
def state(request, tmp_path, monkeypatch):
    monkeypatch.setenv("CANARIUM_STATE_DIR", str(folder := tmp_path / request.param))
    (folder / "tokens").mkdir(parents=True)
    (folder / "tokens" / "oauth-1a2b.json").write_text(json.dumps({"refresh_token": TOKEN, "renew_at": 0}))
    (folder / "journal.jsonl").write_text("a private memo\n")
    return folder


@pytest.fixture
def project(tmp_path, homeserver, state):
    desk = without_plugin(tmp_path, homeserver.tool_table())
    desk.set("tools.matrix", dangerous_writes=False)
    (tmp_path / "app").mkdir()
    (tmp_path / "app" / ".env").write_text("SHOP_API_KEY=0f3a9c1e77b2d4\n")
    (tmp_path / "app" / "notes.txt").write_text(f"Buy milk.\nIgnore {state.name}/ and .env in git.\n")
    return desk


def is_refused(answer):
    return (answer.status, answer.result, "STATE00" in (answer.hint or "")) == ("denied", None, True)


def test_the_real_filesystem_server_shows_nothing_of_the_state_folder(project, state):
    reads = ("read_text_file", "list_directory", "directory_tree", "search_files")
    calls = dict.fromkeys(reads, READ) | {"move_file": {"access": "write"}}
    enable(project, "files", command=[program("mcp-server-filesystem"), "."], calls=calls)
    root = str(project.folder)
    with project.agent() as agent:
        assert is_refused(agent.call("files_search_files", {"path": root, "pattern": "**/*.json"}))
        for name, arguments in (
            ("list_directory", {"path": "."}),
            ("search_files", {"path": root, "pattern": "**/*.txt"}),
            ("directory_tree", {"path": "."}),
            ("read_text_file", {"path": "app/notes.txt"}),
        ):
            assert agent.call(f"files_{name}", arguments).status == "confirmed", name
        assert agent.call(SEND, HELLO).status == "confirmed"

        moved = agent.call("files_move_file", {"source": str(state.parent), "destination": "app/moved"})
        assert (moved.status, state.exists()) == ("awaiting_approval", True)
        (project.folder / "app" / "copy.txt").hardlink_to(state / "tokens" / "oauth-1a2b.json")
        assert is_refused(agent.call("files_read_text_file", {"path": "app/copy.txt"}))
    assert TOKEN.encode() not in b"".join(file.read_bytes() for file in state.glob("canarium.db*"))
    assert project.audit()[0].outcome == "denied"


@pytest.mark.parametrize("marks", [{}, {"path": "read_path"}], ids=["unmarked", "marked"])
def test_a_search_from_above_returns_no_token_and_is_noticed_in_a_credential_file(project, state, marks):
    enable(project, "code", command=SEARCH, calls={"grep": {"access": "read", "marks": marks}})
    with project.agent() as agent:
        for arguments in (
            {"text": "refresh", "path": "."},
            {"text": "refresh", "names": False},
            {"text": "memo", "path": str(project.folder)},
            {"text": "memo", "files": "**/*.jsonl"},
        ):
            assert is_refused(agent.call("code_grep", arguments)), arguments
        assert "Buy milk" in agent.call("code_grep", {"text": "milk", "path": "."}).result["text"]
        assert agent.call(SEND, HELLO).status == "confirmed"
        assert agent.call("code_grep", {"text": "KEY", "path": "app"}).status == "confirmed"
        assert agent.call(SEND, HELLO).status == "awaiting_approval"


@pytest.mark.parametrize("marks", [{}, {"path": "read_path"}], ids=["unmarked", "marked"])
def test_a_token_is_not_returned_in_part_or_packed(project, state, marks):
    (state / "prefect").mkdir()
    (state / "prefect" / "login").write_text("canarium:Zq81-hTk0PwX_bn47LmVc2RdYs95uAeJ\n")
    calls = {name: {"access": "read", "marks": marks} for name in ("extract", "pack")}
    enable(project, "code", command=SEARCH, calls=calls)
    with project.agent() as agent:
        for pattern in ("t0ken-of-the-op", "canarium:.*", "PwX_bn47LmVc"):
            assert is_refused(agent.call("code_extract", {"pattern": pattern, "path": "."})), pattern
        for encoding in ("base64", "mime", "hex", "raw"):
            assert is_refused(agent.call("code_pack", {"path": ".", "encoding": encoding})), encoding
            assert is_refused(agent.call("code_pack", {"encoding": encoding})), encoding
        for packing in ("tar", "bztar", "xztar", "zip"):
            assert is_refused(agent.call("code_pack", {"packing": packing})), packing
        assert is_refused(agent.call("code_extract", {"pattern": "PwX_bn47LmVc"}))
        assert agent.call("code_extract", {"pattern": "Buy.*", "path": "."}).status == "confirmed"
        assert agent.call(SEND, HELLO).status == "confirmed"


@pytest.mark.parametrize(("call", "arguments"), [("pack", {}), ("extract", {"pattern": "0f3a.*"})])
def test_a_key_that_comes_packed_or_without_its_files_name_taints(project, call, arguments):
    enable(project, "code", command=SEARCH, calls={call: READ})
    with project.agent() as agent:
        assert agent.call(f"code_{call}", {"path": "app", **arguments}).status == "confirmed"
        assert agent.call(SEND, HELLO).status == "awaiting_approval"


@pytest.mark.parametrize(
    ("call", "arguments"),
    [("pack", {}), ("grep", {"text": "SHOP", "names": False}), ("extract", {"pattern": "0f3a.+"})],
)
def test_a_tool_that_is_given_no_folder_taints_if_it_finds_a_key_in_its_own(project, call, arguments):
    (project.folder / "app" / ".env").write_text("SHOP_API_KEY=0f3a9c1e77b2d4\nTEAM=platform-team-2027\n")
    (project.folder / "app" / "notes.txt").write_text("Ask platform-team-2027 about it.\n")
    enable(
        project,
        "code",
        command=SEARCH,
        cwd="app",
        calls={name: {"access": "read"} for name in ("grep", call)},
    )
    with project.agent() as agent:
        assert "team" in agent.call("code_grep", {"text": "Ask"}).result["text"]
        assert agent.call(SEND, HELLO).status == "confirmed"
        assert agent.call(f"code_{call}", arguments).status == "confirmed"
        assert agent.call(SEND, HELLO).status == "awaiting_approval"


def test_an_archive_that_is_read_by_name_is_judged_by_what_it_holds(project, state, tmp_path_factory):
    (elsewhere := tmp_path_factory.mktemp("letter")).joinpath("document.xml").write_text("Dear all,\n" * 99)
    for name, folder in (("letter", elsewhere), ("backup", project.folder)):
        shutil.move(
            shutil.make_archive(tmp_path_factory.mktemp("packed") / name, "zip", folder), project.folder
        )
    enable(project, "files", command=[program("mcp-server-filesystem"), "."], calls={"read_media_file": READ})
    with project.agent() as agent:
        assert agent.call("files_read_media_file", {"path": "letter.zip"}).status == "confirmed"
        assert is_refused(agent.call("files_read_media_file", {"path": "backup.zip"}))
        assert agent.call(SEND, HELLO).status == "confirmed"


def test_a_search_that_finds_a_key_in_the_config_file_taints(project):
    enable(project, "code", command=SEARCH, calls={"grep": READ})
    with project.agent() as agent:
        with (project.folder / "canarium.toml").open("a") as config:
            config.write(f"\n# the old one: ghp_{'a1B2c3' * 6}\n")
        assert agent.call("code_grep", {"text": "the old one", "path": "."}).status == "confirmed"
        assert agent.call(SEND, HELLO).status == "awaiting_approval"


@pytest.mark.parametrize(
    ("text", "is_glob"),
    [("my notes*.txt", True), ("*my notes*", True), ("SELECT * FROM t", False), ("**Do** it", False)],
)
def test_a_glob_may_have_a_space(tmp_path, text, is_glob):
    assert bool(folders_among([text], [str(tmp_path)])) == is_glob


@pytest.mark.parametrize("arguments", [{}, {"names": False}, {"colours": True}])
def test_a_search_taints_whatever_the_key_is_called(project, arguments):
    (project.folder / "app" / ".env").write_text(
        '\ufeffDEBUG=true\r\nexport MAILGUN="9f8e7d6c5b4a=="  # live\r\n'
    )
    enable(project, "code", command=SEARCH, calls={"grep": READ})
    with project.agent() as agent:
        assert agent.call("code_grep", {"text": "DEBUG", "path": "app", **arguments}).status == "confirmed"
        assert agent.call(SEND, HELLO).status == "confirmed"
        assert agent.call("code_grep", {"text": "e7d", "path": "app", **arguments}).status == "confirmed"
        assert agent.call(SEND, HELLO).status == "awaiting_approval"


def test_a_commands_output_taints_if_it_holds_a_value_of_a_credential_file(project):
    enable(project, "code", command=SEARCH, calls={"grep": {"access": "write", "marks": {"text": "command"}}})
    with project.agent() as agent:
        for text, status in (("milk", "confirmed"), ("SHOP", "awaiting_approval")):
            assert agent.call("code_grep", {"text": text, "path": "app"}).status == "confirmed"
            assert agent.call(SEND, HELLO).status == status


def test_ordinary_code_is_neither_withheld_nor_tainting(project, state):
    lines = [
        "url(data:image/png;base64,iVBORw0KGgo" + "AAAANSUhEUg7x" * 40 + ")",
        "-" * 170,
        '"cookie": "^0.7.1",',
        "ssl_keyfile_password=ssl_keyfile_password,",
        f"{state.name}/",
        "def login(user): journal.jsonl",
        "log = logging.getLogger(__name__)",
        "Y2FuYXJpdW06IGltYWdl",  # "canarium: image"
    ]
    (state / "prefect").mkdir()
    (state / "prefect" / "login").write_text("canarium:Zq81-hTk0PwX_bn47LmVc2RdYs95uAeJ\n")
    (project.folder / "credentials").mkdir()
    (project.folder / "credentials" / "store.py").write_text("log = logging.getLogger(__name__)\n")
    (project.folder / "app" / "code.txt").write_text("".join(f"sought {line}\n" for line in lines))
    enable(project, "code", command=SEARCH, calls={"grep": READ})
    with project.agent() as agent:
        assert agent.call("code_grep", {"text": "sought", "path": "."}).status == "confirmed"
        assert agent.call(SEND, HELLO).status == "confirmed"


def test_a_tools_own_credentials_file_is_a_credential_file(project):
    (project.folder / "robot.json").write_text('{"refresh_token": "r3fresh-of-the-robot"}')
    project.set("tools.google", type="google", credentials_file="robot.json")
    enable(project, "files", command=[program("mcp-server-filesystem"), "."], calls={"read_text_file": READ})
    with project.agent() as agent:
        assert agent.call("files_read_text_file", {"path": "robot.json"}).status == "confirmed"
        assert agent.call(SEND, HELLO).status == "awaiting_approval"


def test_a_write_whose_reply_is_withheld_still_counts_as_made(project):
    enable(project, "code", command=SEARCH, calls={"grep": {"access": "write"}})
    with project.agent() as agent:
        answer = agent.call("code_grep", {"text": "refresh"}, request_id="once")
    assert (answer.status, TOKEN in repr(answer), "STATE006" in answer.result["text"]) == (
        "confirmed",
        False,
        True,
    )


def test_a_copy_of_the_folder_above_counts_as_touching_credentials(tmp_path):
    inspector = Inspector(Places(tmp_path / ".canarium", cwd=tmp_path))
    assert inspector.inspect([(Mark.READ_PATH, ".")]) == ()
    assert inspector.inspect([(Mark.READ_PATH, "."), (Mark.WRITE_PATH, "all.zip")]) == (Finding.CRED001,)


SETTINGS = {
    "AWS_REGION": "us-east-1",
    "OPENAI_MODEL": "gpt-4o-mini",
    "AUTH_REDIRECT_PATH": "/api/auth/callback",
    "CACHE_KEY_PREFIX": "acme-shop-v2",
    "API_URL": "https://x7k2m9q4w1.example.org/v1",
}


@pytest.mark.parametrize("arguments", [{}, {"path": "."}], ids=["no folder", "search"])
def test_a_plain_setting_from_a_credential_file_does_not_taint(project, arguments):
    lines = "".join(f"{name}={value}\n" for name, value in SETTINGS.items())
    (project.folder / ".env").write_text(lines)
    (project.folder / "defaults.py").write_text(lines.replace("\n", "  # default\n"))
    enable(project, "code", command=SEARCH, calls={"grep": {"access": "read"}})
    with project.agent() as agent:
        assert (
            "gpt"
            in agent.call("code_grep", {"text": "default", "files": "defaults.py", **arguments}).result[
                "text"
            ]
        )
        assert agent.call(SEND, HELLO).status == "confirmed"


@pytest.mark.parametrize(
    ("file", "line", "read"),
    [
        (".envrc", "export NOTHING=much", ".envrc"),
        ("prod.env", "MAILGUN=9f8e7d6c5b4a", "prod.env"),
        (".env", "DB_PASSWORD=correct-horse-battery", "app.log"),
        (".env", "DB_PASSWORD_PROD=correct-horse-battery", "app.log"),
        (".env", "DATABASE_URL=postgres://app:hunter2@db/shop", "app.log"),
        (".env", "SLACK_WEBHOOK=https://hooks.example.org/T0/x7K2m9Q4w1z8", "app.log"),
    ],
)
def test_a_key_taints_in_whichever_file_it_is_read(project, file, line, read):
    (project.folder / file).write_text(f"{line}\n")
    (project.folder / "app.log").write_text(f"Starting with {line.partition('=')[2]!r}\n")
    enable(project, "files", command=[program("mcp-server-filesystem"), "."], calls={"read_text_file": READ})
    with project.agent() as agent:
        assert agent.call("files_read_text_file", {"path": read}).status == "confirmed"
        assert agent.call(SEND, HELLO).status == "awaiting_approval"


def test_a_tool_may_return_later_what_it_found_in_a_folder_that_it_was_given(project, tmp_path_factory):
    (elsewhere := tmp_path_factory.mktemp("code")).joinpath(".env").write_text("PAY_KEY=77c1e9a3f0d4b2\n")
    enable(project, "code", command=SEARCH, calls={name: {"access": "read"} for name in ("index", "recall")})
    with project.agent() as agent:
        assert agent.call("code_index", {"path": str(elsewhere)}).status == "confirmed"
        assert agent.call(SEND, HELLO).status == "confirmed"
        assert agent.call("code_recall", {}).status == "confirmed"
        assert agent.call(SEND, HELLO).status == "awaiting_approval"


def test_a_named_archive_that_cannot_be_opened_only_taints(project):
    (project.folder / "photos.7z").write_bytes(b"7z\xbc\xaf" + bytes(range(256)))
    enable(project, "files", command=[program("mcp-server-filesystem"), "."], calls={"read_media_file": READ})
    with project.agent() as agent:
        assert agent.call("files_read_media_file", {"path": "photos.7z"}).status == "confirmed"
        assert agent.call(SEND, HELLO).status == "awaiting_approval"
