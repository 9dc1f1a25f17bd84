"""A stdio MCP server that searches the text of files under a folder, hidden ones included."""

from pathlib import Path

from mcp.server.mcpserver import MCPServer

server = MCPServer("search")


@server.tool()
def grep(text: str, path: str = ".", files: str = "**/*", names: bool = True) -> str:
    found = [file for file in sorted(Path(path).glob(files)) if file.is_file()]
    lines = [(file, line) for file in found for line in file.read_text(errors="replace").splitlines()]
    return "\n".join(f"{file}:{line}" if names else line for file, line in lines if text in line)


server.run()
