"""A program that uses `Agent` keeps its own environment, logging and interpreter settings."""

import os
import subprocess
import sys

import pytest

from canarium import Agent
from tests.support.agents import without_plugin
from tests.support.mapped import RECORDING_SHELL, enable

HOST = """
import gc, logging, os, signal, socket, sys
import sqlalchemy  # It sets its own logger's level when it is imported.

def state():
    loggers = [logging.getLogger(n) for n in ("", "httpx", "mcp", "apprise", "urllib3", "sqlalchemy", "alembic")]
    # Libraries give themselves a NullHandler when they are imported.
    handlers = [h for each in loggers for h in each.handlers if type(h) is not logging.NullHandler]
    logs = handlers, [(each.level, each.propagate) for each in loggers]
    interpreter = gc.get_threshold(), gc.isenabled(), socket.socket.__init__, signal.getsignal(2), hooks[:]
    return dict(os.environ), logs, interpreter

hooks = []
sys.addaudithook(lambda event, _: event == "sys.addaudithook" and hooks.append(event))
before = state()
from canarium import Agent
with Agent("office") as agent:
    print(agent.call("shell_run").status, agent.call("matrix_send_message", {"room_id": "!a:b", "body": "Hi"}).status)
print([index for index, (old, new) in enumerate(zip(before, state())) if old != new])
"""


@pytest.mark.slow
def test_an_agent_leaves_its_host_as_it_found_it(tmp_path, homeserver, receiver):
    desk = without_plugin(tmp_path, homeserver.tool_table())
    enable(desk, "shell", command=RECORDING_SHELL, calls={"run": {"access": "read"}})
    desk.notify(receiver.apprise_url)
    env = os.environ | {"http_proxy": homeserver.url}
    done = subprocess.run([sys.executable, "-c", HOST], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("confirmed awaiting_approval\n[]\n", "")
    assert (len(receiver.requests), homeserver.requests) == (1, [])


def test_a_host_that_passes_no_secret_is_pointed_at_its_environment(tmp_path):
    """MCP clients pass on few variables, so `canarium check` in the operator's own shell finds nothing."""
    table = (
        '[tools.matrix]\ntype = "matrix"\nurl = "http://127.0.0.1:9"\naccess_token = "${env:CANARIUM_UNSET}"'
    )
    without_plugin(tmp_path, table)
    with Agent("office", tmp_path / "canarium.toml") as agent:
        call = agent.call("matrix_list_chats")
    assert call.error_class == "Misconfigured"
    assert "same environment variables" in call.hint
