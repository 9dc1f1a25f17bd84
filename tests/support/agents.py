"""For tests that reach a workspace as an MCP client does."""

import json
from contextlib import contextmanager

from anyio.from_thread import start_blocking_portal
from mcp import Client

from tests.support.desk import Desk


def without_plugin(folder, tables, **options):
    desk = Desk(folder, tables, **options)
    del desk.document["tools"]["desk"]
    desk.set("profiles.test", tools=list(desk.document["tools"]))
    return desk


@contextmanager
def connected(server):
    """Yields functions that call a tool and list the tools."""
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(server)) as client:

        def call(name, **arguments):
            reply = portal.call(client.call_tool, name, arguments)
            assert json.loads(reply.content[0].text) == reply.structured_content
            return reply.structured_content | {"is_error": reply.is_error}

        yield call, lambda: {tool.name: tool for tool in portal.call(client.list_tools).tools}
