"""A stdio MCP server that misbehaves on request. It imports little, so that it starts quickly."""

import json
import os
import signal
import subprocess
import sys
import time


def call(name, arguments):
    if name == "spawn":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        children = [
            subprocess.Popen(["sleep", "300"], start_new_session=detach) for detach in arguments["detach"]
        ]
        return [os.getpid(), os.getppid(), *(child.pid for child in children)]
    if name == "hang":
        time.sleep(300)
    if name == "exit":
        sys.exit("provider-text: last words")
    if name == "big":
        return "x" * arguments["size"]
    print("provider-text: noise", file=sys.stderr, flush=True)
    print("provider-text: not JSON", flush=True)
    return {"cwd": os.path.realpath("."), "env": dict(os.environ)}


for line in sys.stdin:
    message = json.loads(line)
    if message["method"] == "initialize":
        info = {"name": "probe", "version": "1"}
        answer = {
            "result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
        }
    elif message["method"] == "tools/call":
        value = call(message["params"]["name"], message["params"]["arguments"])
        answer = {"result": {"content": [{"type": "text", "text": json.dumps(value)}]}}
    else:
        answer = {"error": {"code": -32601, "message": "provider-text"}}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer}), flush=True)
