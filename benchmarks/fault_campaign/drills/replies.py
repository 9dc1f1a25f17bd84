"""Replies and files that are odd, or hostile."""

import base64
import gzip
import json
import os
import socketserver
import threading
import zlib
from contextlib import suppress
from dataclasses import replace
from itertools import count

from benchmarks.fault_campaign.drills.episode import BY_ID, LATE, drill, is_listing
from benchmarks.fault_campaign.leaks import SECRET
from benchmarks.fault_campaign.proxied.proxy import is_create
from canarium.errors import ConfigError
from canarium.fakes.faults import LOGIN_PAGE
from canarium.fakes.server import FakeServer, Response, json_response
from tests.support.token_endpoint import TokenEndpoint

_GZIP = {"content-type": "application/json", "content-encoding": "gzip"}
_LABELS = {
    "ISO-8859-1": (
        {"content-type": "application/json; charset=ISO-8859-1"},
        lambda text: text.encode("latin-1"),
    ),
    "text/html": ({"content-type": "text/html"}, str.encode),
    "deflate": ({"content-encoding": "deflate"}, lambda text: zlib.compress(text.encode())),
}


@drill(each=_LABELS)
def json_labelled(e, way):
    headers, encode = _LABELS[way]

    def labels(request, server):
        if not (reply := server(request)).body.startswith(b"{"):
            return reply
        text = json.dumps(json.loads(reply.body) | {"région": "Québec"}, ensure_ascii=False)
        return Response(reply.status, encode(text), {**reply.headers, **headers})

    e.always(labels)
    e.recovers()


@drill()
def encoding_that_was_not_asked_for(e):
    e.runs_to("passed")
    with e.habit(lambda *_: Response(200, b"\x0b\x00", {"content-encoding": "br"}) if e.proxy.tag else None):
        e.runs_to("UnexpectedReply", saying="Brotli")
    e.recovers()


@drill()
def quota_spent_as_403(e):
    spent = Response(403, b"", {"retry-after": "60", "x-ratelimit-remaining": "0"})
    e.runs_to("passed")
    with e.habit(lambda request, _: spent if is_create(request) else None):
        e.runs_to("RateLimited")
    e.recovers()


@drill(BY_ID)
def next_page_in_plain_http_behind_tls(e):
    e.put_behind_tls(e.proxy)
    e.tool.update(url=e.tool["url"].replace("http:", "https:"), ca_file="ca.pem")
    e.scenario["find"]["query"]["_limit"] = 2
    e.load()
    e.runs_to("passed")
    e.expect(any("_token" in request.query for request in e.proxy.requests), "a second page to be read")
    e.recovers()


@drill(each=(200, 302))
def cookie_login_in_each_phase(e, status):
    def sessions(request, server):
        if request.path.endswith("/in"):
            return json_response({}, status, {"set-cookie": "sid=open; Path=/", "location": "/home"})
        return None if "sid=open" in request.headers.get("cookie", "") else LOGIN_PAGE

    e.always(sessions)
    for phase in ("exercise", "verify", "find"):
        e.scenario[phase] = [{"tool": "service", "post": "/in", "status": status}, e.scenario[phase]]
    e.load()
    e.recovers()


@drill(each=("token", "t"))
def locate_captures_a_new_token_each_time(e, name):
    numbers = count()
    e.always(
        lambda request, _: json_response({"t": f"t{next(numbers)}"}) if request.path.endswith("/me") else None
    )
    e.scenario["locate"] = {"tool": "service", "get": "/me", "capture": {name: "t"}}
    e.load()
    for _ in range(2):
        run = e.runs_to("passed", "failed")
        e.expect(run.outcome == "passed" or not e.proxy.tag, "a pass, or no write")


@drill()
def text_that_looks_like_a_number(e):
    e.scenario["exercise"] |= {"headers": {"X-Version": "<2.10>"}, "query": {"_to": "<+15550100>"}}
    e.load(lambda text: text.replace('"<', "").replace('>"', ""))
    e.runs_to("passed")
    sent = [(each.headers["x-version"], each.query["_to"]) for each in filter(is_create, e.proxy.requests)]
    e.expect(sent == [("2.10", "+15550100")], f"them to be sent as written, and got {sent}")
    e.recovers()


@drill()
def tool_named_in_the_scenarios_table(e):
    document = e.harness.document
    document["tools"]["prod"] = e.tool | {"headers": {"X-Tool": "prod"}}
    document["profiles"]["test"]["tools"].append("prod")
    document["canary"]["scenarios"] = {e.scenario_id: {"tool": "prod"}}
    try:
        e.load()
    except ConfigError:
        del document["canary"]["scenarios"]
        e.load()
    else:
        e.runs_to("passed")
        e.expect(all("x-tool" in each.headers for each in e.proxy.requests), "it to be honoured or refused")
    e.recovers()


@drill()
def ipv6_range_in_no_proxy(e):
    outbound = e.stack.enter_context(FakeServer())
    outbound.handle = lambda request: LOGIN_PAGE
    e.set_environment(HTTP_PROXY=outbound.url, NO_PROXY="fd00::/8,::1,127.0.0.0/8")
    e.recovers()


@drill()
def token_endpoint_does_not_percent_decode(e):
    granted = set()
    endpoint = e.stack.enter_context(TokenEndpoint(granted, secret=SECRET))
    endpoint.decode = str
    e.always(_signing_in(e, lambda given: given.removeprefix("Bearer ") in granted))
    del e.tool["username"], e.tool["password"]
    e.tool["oauth"] = endpoint.table()
    e.load()
    e.recovers()


@drill()
def api_key_as_the_user_name(e):
    pair = base64.b64encode(f"{SECRET}:X".encode()).decode()
    e.always(_signing_in(e, f"Basic {pair}".__eq__))
    e.set_environment(NOTES_KEY=SECRET)
    e.tool.update(username="${env:NOTES_KEY}", password="X")
    e.load()
    e.runs_to("passed")
    e.leave_an_item()
    e.leaks.search("the report", e.harness.report().model_dump_json().encode())
    e.leaks.search_folder(e.harness.folder / ".canarium")
    e.recovers()


@drill()
def token_echoed_with_escaped_slashes(e):
    echo = Response(500, json.dumps({"error": f"bad key {SECRET}"}).replace("/", "\\/").encode())
    e.runs_to("passed")
    with e.habit(lambda request, _: echo if is_create(request) else None):
        e.runs_to("failed")
    e.recovers()


@drill(is_long=True)
def gzip_bomb(e):
    bomb = Response(200, gzip.compress(b"[" + b"[[]]," * 6_500_000 + b"[]]"), _GZIP)
    e.runs_to("passed")
    with e.habit(lambda request, _: bomb if is_listing(request) and e.proxy.tag else None):
        e.runs_to("UnexpectedReply", **e.in_a_process())
    e.recovers()


class _Endless(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.recv(65536)
        with suppress(OSError):
            self.request.sendall(b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n" + gzip.compress(b"{}"))
            while True:
                self.request.sendall(bytes(65536))


@drill(spares=LATE, is_long=True)
def endless_bytes_after_a_gzip_stream(e):
    server = e.stack.enter_context(socketserver.TCPServer(("127.0.0.1", 0), _Endless))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    e.stack.callback(server.shutdown)
    e.runs_to("passed")
    url, e.tool["url"] = e.tool["url"], f"http://127.0.0.1:{server.server_address[1]}"
    e.load()
    e.runs_to("UnexpectedReply", **e.in_a_process())
    e.tool["url"] = url
    e.load()
    e.recovers()


@drill(each=("a huge dotted key", "a secret file without an end"), is_long=True)
def config_holds(e, way):
    def feed():
        with suppress(OSError), pipe.open("wb", buffering=0) as file:
            while True:
                file.write(b"x" * 65536)

    e.runs_to("passed")
    text, pipe = e.harness.path.read_text(), e.harness.folder / "endless"
    if way == "a huge dotted key":
        e.harness.path.write_text(".".join("a" * 20_000) + f" = 1\n{text}")
    else:
        os.mkfifo(pipe)
        threading.Thread(target=feed, daemon=True).start()
        e.harness.path.write_text(text.replace(SECRET, "${file:endless}"))
    done = e.command("run", "--direct")
    cause = "dotted key" if way == "a huge dotted key" else "at most"
    e.expect(done.returncode == 2 and cause in done.stdout, f"a clear refusal, and got {done.stdout[-300:]}")
    e.load()
    e.recovers()
    e.expect(e.kinds == ["trouble"], f"one notice of trouble, and got {e.kinds}")


def _signing_in(e, is_valid):
    def gateway(request, server):
        if not is_valid(request.headers.get("authorization", "")):
            return Response(401)
        return server(replace(request, headers={**request.headers, "authorization": e.place.authorization}))

    return gateway
