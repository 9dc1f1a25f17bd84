"""A fake MCP server over stdio: `python -m canarium.fakes.google DIALECT GOOGLE_URL`."""

import json
import os
import sys
from contextlib import closing
from functools import partial
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

from canarium.fakes.google.dialect import RpcError
from canarium.fakes.google.mcp import DIALECTS
from canarium.fakes.server import Request, Response


def _ask_google(url: str, request: Request) -> Response:
    try:
        with closing(HTTPConnection(urlsplit(url).netloc)) as connection:
            connection.request(request.method, request.target, request.body, request.headers)
            reply = connection.getresponse()
            return Response(reply.status, reply.read())
    except (OSError, HTTPException):
        raise RpcError(-32603, "socket hang up") from None


def _serve(name: str, url: str) -> None:
    dialect = DIALECTS[name](partial(_ask_google, url), os.environ["GOOGLE_REFRESH_TOKEN"])
    if name == "drive-tools":
        print("Starting server", flush=True)  # The real one also begins with a line that is not JSON.
    for line in sys.stdin.buffer:
        if answer := dialect.answer(json.loads(line)):
            print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
