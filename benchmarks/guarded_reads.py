"""Reads on the real filesystem MCP server through the official client: behind `canarium mcp`, and direct."""

import os
import shutil
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import anyio
from mcp import Client, StdioServerParameters
from measuring import CACHE, Comparison, Cost, cpu_seconds, environment, in_turns

READS = 200
CONFIG = """
[workspaces.coder]
profiles = ["coding"]

[profiles.coding]
tools = ["files"]

[tools.files]
type = "mcp"
command = ["{server}", "project"]
calls.read_text_file = {{ access = "read", marks = {{ path = "read_path" }}, name = "read_text_file" }}
"""


async def read(server: StdioServerParameters, file: Path, costs: dict[str, list[Cost]]) -> Cost:
    started = time.perf_counter()
    async with Client(server) as client:
        await client.list_tools()
        began, used = time.perf_counter(), cpu_seconds(os.getpid())
        for _ in range(READS):
            reply = await client.call_tool("read_text_file", {"path": str(file)})
            if reply.is_error or "Buy milk" not in reply.content[0].text:
                sys.exit(f"A read failed: {reply}")
        ended = time.perf_counter()
        costs["in CPU time"].append(Cost(cpu_seconds(os.getpid()) - used))
        costs["with start-up"].append(Cost(ended - started))
    return Cost(ended - began)


def compare(folder: Path, repeats: int) -> Iterator[Comparison]:
    search = os.pathsep.join([str(CACHE / "tools" / "node_modules" / ".bin"), os.environ["PATH"]])
    if not (program := shutil.which("mcp-server-filesystem", path=search)):
        sys.exit("mcp-server-filesystem is not installed; scripts/install-test-tools installs it.")
    (folder / "project").mkdir()
    (file := folder / "project" / "notes.txt").write_text("Buy milk.\n" * 100)
    (folder / "canarium.toml").write_text(CONFIG.format(server=program))
    commands = [sys.executable, "-m", "canarium", "mcp", "--workspace", "coder"], [program, "project"]
    servers = [
        StdioServerParameters(command=c[0], args=c[1:], cwd=folder, env=environment()) for c in commands
    ]
    views = [{"in CPU time": [], "with start-up": []} for _ in servers]
    contenders = [partial(anyio.run, read, server, file, v) for server, v in zip(servers, views, strict=True)]
    work, beside = f"{READS} reads through `canarium mcp`", "the filesystem server itself"
    yield Comparison(work, beside, *in_turns(contenders, repeats), 5)
    for view in views[0]:
        medians = (sorted(costs[view][1:])[repeats // 2] for costs in views)
        yield Comparison(f"The same, {view}", beside, *medians)
