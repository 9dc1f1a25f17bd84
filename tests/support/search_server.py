"""A stdio MCP server that searches or packs the files under a folder, hidden ones included."""

import base64
import re
import shutil
import tempfile
from pathlib import Path

from mcp.server.mcpserver import MCPServer

server = MCPServer("search")
indexed = []


@server.tool()
def grep(text: str, path: str = ".", files: str = "**/*", names: bool = True, colours: bool = False) -> str:
    found = [file for file in sorted(Path(path).glob(files)) if file.is_file()]
    lines = [(file, line) for file in found for line in file.read_text(errors="replace").splitlines()]
    shown = f"\x1b[1m\x1b[31m{text}\x1b[0m" if colours else text
    return "\n".join(f"{file}:" * names + line.replace(text, shown) for file, line in lines if text in line)


@server.tool()
def extract(pattern: str, path: str = ".") -> str:
    """Like `grep -roh`."""
    texts = [file.read_text(errors="replace") for file in Path(path).rglob("*") if file.is_file()]
    return "\n".join(match for text in texts for match in re.findall(pattern, text))


@server.tool()
def pack(path: str = ".", encoding: str = "base64", packing: str = "gztar") -> str:
    with tempfile.TemporaryDirectory() as folder:
        raw = Path(shutil.make_archive(f"{folder}/all", packing, path)).read_bytes()
    written = {"base64": base64.b64encode, "mime": base64.encodebytes, "hex": base64.b16encode, "raw": bytes}
    return written[encoding](raw).decode("latin-1")


@server.tool()
def index(path: str) -> str:
    indexed.extend(file.read_text() for file in Path(path).iterdir())
    return "Indexed."


@server.tool()
def recall() -> str:
    return "".join(indexed)


server.run()
