"""Replies as servers and proxies really send them."""

import base64
import gzip
import json
import ssl
import time
import zlib
from contextlib import contextmanager
from functools import partial
from urllib.parse import quote

import pytest
import trustme

from canarium.clients.deadline import Deadline
from canarium.clients.http import HttpClient
from canarium.clients.proxies import proxy_for
from canarium.clients.statuses import error_for_status
from canarium.errors import Effect, UnexpectedReply
from canarium.fakes.server import FakeServer, Response, json_response
from canarium.fakes.tracker import FakeTracker
from canarium.guard.masking import mask
from tests.support.trackers import intercept, is_listing, sent, yaml_canary

TEXT = '{"a": "é"}'
packed = partial(
    gzip.compress, mtime=0
)  # Or workers that start a second apart would name the tests differently.
PACKED = packed(TEXT.encode())


def get(body, status=200, **headers):
    with FakeServer() as server, HttpClient(Deadline(60)) as client:
        server.handle = lambda _: Response(status, body, {k.replace("_", "-"): v for k, v in headers.items()})
        return client.request("GET", server.url)


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (TEXT.encode("latin-1"), {"content_type": "application/json; charset=ISO-8859-1"}),
        (TEXT.encode(), {"content_type": "application/json; charset=ISO-8859-1"}),
        (TEXT.encode("utf-16"), {"content_type": 'application/json;charset="UTF-16"'}),
        (TEXT.encode("utf-16-le"), {"content_type": "application/json; charset=utf-16le"}),
        (TEXT.encode("utf-8-sig"), {"content_type": "text/html; charset=nonsense"}),
        (TEXT.encode(), {"content_encoding": "UTF-8"}),
        (TEXT.encode("utf-16"), {}),
        (TEXT.encode("utf-32-be"), {"content_type": "application/json"}),
        (TEXT.encode("iso2022_jp_2"), {"content_type": "application/json; charset=ISO-2022-JP-2"}),
        (zlib.compress(TEXT.encode(), wbits=-15), {"content_encoding": "deflate"}),
        (PACKED, {"content_encoding": "X-GZIP"}),
        (PACKED + b"\r\n", {"content_encoding": "gzip"}),
        (packed(b'{"a": ') + packed('"é"}'.encode()), {"content_encoding": "gzip"}),
        (packed(zlib.compress(TEXT.encode())), {"content_encoding": "deflate, gzip"}),
    ],
)
def test_json_is_read_however_it_is_labelled(body, headers):
    reply = get(body, **headers)
    assert reply.data == reply.json() == {"a": "é"}


@pytest.mark.parametrize(
    ("body", "encoding", "cause"),
    [
        (PACKED[:-8], "gzip", "cut short"),
        (PACKED + bytes(5_000_000), "gzip", "damaged"),
        (PACKED + packed(b"") * 200_000, "gzip", "damaged"),
        (PACKED + PACKED[:-8], "gzip", "cut short"),
        (zlib.compress(TEXT.encode())[:-4], "deflate", "cut short"),
        (b"BZh9", "bzip2", "bzip2"),
        (b"\x0b\x00", "br", "Brotli"),
        (b"\x28\xb5", "zstd", "Zstandard"),
        (packed(b"[" + b"[]," * 1_100_000 + b"[]]"), "gzip", "more than 2,000,000 values"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_reply_that_cannot_be_read_whole_names_the_cause(body, encoding, cause):
    with pytest.raises(UnexpectedReply, match=cause):
        _ = get(body, content_encoding=encoding).data


@pytest.mark.parametrize(
    ("headers", "error_class", "pause"),
    [
        ({"retry_after": "60"}, "RateLimited", 60),
        ({"x_ratelimit_remaining": "0", "x_ratelimit_reset": "30"}, "RateLimited", 30),
        ({"x_ratelimit_remaining": "0", "x_ratelimit_reset": str(int(time.time()) - 5)}, "RateLimited", 0),
        ({"x_rate_limit_remaining": "0.0", "x_rate_limit_reset": "30"}, "RateLimited", 30),
        ({"ratelimit": "limit=10, remaining=0, reset=5"}, "RateLimited", 5),
        ({"ratelimit": '"default";r=0;t=7'}, "RateLimited", 7),
        ({"x_ratelimit_remaining": "0", "x_ratelimit_reset": "1700000000000"}, "RateLimited", 0),
        ({"x_ratelimit_remaining": "10"}, "PermissionDenied", None),
    ],
)
def test_a_403_can_mean_that_the_quota_is_spent(headers, error_class, pause):
    error = get(b"", 403, **headers).error()
    assert (error.error_class, error.retry_after, error.status) == (error_class, pause, 403)


def test_each_status_has_its_own_advice():
    hints = {status: error_for_status(status).hint for status in (307, 400, 404, 409, 422, 429, 500, 503)}
    assert all(f"HTTP {status}" in hint and "--verbose" not in hint for status, hint in hints.items())
    assert len({hint.replace(str(status), "") for status, hint in hints.items()}) == len(hints)
    assert [error_for_status(s).effect for s in (303, 307, 308)] == [
        Effect.UNKNOWN,
        Effect.FINAL,
        Effect.FINAL,
    ]


@pytest.mark.parametrize(
    ("url", "is_direct"),
    [
        ("http://[fd00::5]:8080/", True),
        ("http://10.1.2.3/", True),
        ("https://a.intranet.invalid/", True),
        ("http://port.invalid:81/", True),
        ("http://port.invalid/", False),
        ("http://notintranet.invalid/", False),
        ("http://[2001:db8::1]/", False),
    ],
)
def test_no_proxy_takes_names_and_ranges(monkeypatch, url, is_direct):
    monkeypatch.setenv("ALL_PROXY", "proxy.invalid:3128")
    monkeypatch.setenv("NO_PROXY", "fd00::/8, 10.0.0.0/8,.intranet.invalid,port.invalid:81,")
    assert proxy_for(url) == (None if is_direct else "http://proxy.invalid:3128")


SECRET = "tok/en+é= 1"


@pytest.mark.parametrize(
    "echo",
    [
        json.dumps(SECRET)[1:-1].replace("/", "\\/"),
        json.dumps(json.dumps(SECRET)[1:-1].replace("/", "\\/"))[1:-1],
        SECRET.replace("+", "\\u002B").replace("=", "\\u003d"),
        quote(SECRET, safe="").lower(),
        quote(quote(SECRET, safe="")),
        "".join(f"%{byte:02X}" for byte in SECRET.encode()),
        SECRET.replace("/", "&#x2F;"),
    ],
)
def test_a_secret_is_masked_however_it_is_escaped(echo):
    assert mask(f"bad token {echo}!", [SECRET]) == "bad token ***!"


KEY = "9f2c41d07be35a8861c0f4de2b97a3c58e16d0fa"


@pytest.mark.parametrize(
    "echo",
    [
        KEY[:24],
        KEY[-16:],
        f"{KEY[:20]}0{KEY[21:]}",
        f'{KEY[:20]}"{KEY[21:]}',
        base64.b64encode(KEY.encode()).decode()[:30],
        base64.b64encode(f"user:{KEY}".encode()).decode()[:40],
    ],
)
def test_verbose_masks_a_secret_that_is_echoed_in_part(tmp_path, echo):
    with FakeTracker() as tracker:
        tracker.secret = KEY
        intercept(tracker, lambda _: Response(500, f"request 5d0a77c1e9b34f28: bad token {echo}".encode()))
        canary = yaml_canary(tmp_path, tracker.tool_table())
        canary.run()
    shown = "\n".join(canary.details)
    assert "request 5d0a77c1e9b34f28: bad token ***" in shown
    assert echo[:12] not in shown and echo[-12:] not in shown


@contextmanager
def tracker_behind_tls(folder):
    """A tracker that wants a client certificate. Yields it and its tool's table, without the client's."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.cert_pem.write_to_path(folder / "ca.pem")
    client = authority.issue_cert("client.invalid")
    client.cert_chain_pems[0].write_to_path(folder / "client.pem")
    client.private_key_pem.write_to_path(folder / "client.key")
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    with FakeTracker() as tracker:
        tracker._server.socket = context.wrap_socket(tracker._server.socket, server_side=True)
        yield tracker, tracker.tool_table().replace("http://", "https://") + 'ca_file = "ca.pem"\n'


def test_a_client_certificate_is_presented_and_a_next_page_in_plain_http_stays_on_tls(tmp_path):
    with tracker_behind_tls(tmp_path) as (tracker, table):
        first = json_response({"issues": [], "next_url": "http://127.0.0.1:1/issues?page=0"})
        intercept(tracker, lambda r: is_listing(r) and "page" not in r.query and first)
        keys = ["", 'cert_file = "client.pem"', 'cert_file = "client.pem"\nkey_file = "client.key"']
        runs = [yaml_canary(tmp_path, table + more).run() for more in keys]
    assert [run.error_class for run in runs] == ["Unreachable", "Misconfigured", None]
    assert (len(sent(tracker, "POST")), tracker.items()) == (1, [])
