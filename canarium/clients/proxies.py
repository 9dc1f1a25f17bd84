"""The environment's proxy serves other machines only: its loopback is not ours, and it would see the secrets."""

import os

from canarium.errors import Effect, Misconfigured

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def unusable_proxy() -> Misconfigured:
    hint = (
        "HTTP_PROXY, HTTPS_PROXY or ALL_PROXY names a proxy that Canarium cannot use. Correct or unset it. "
        "A SOCKS proxy needs the socksio package."
    )
    return Misconfigured(hint, effect=Effect.NONE)


def exempt_loopback() -> None:
    """For a library that takes its proxy from the environment alone."""
    listed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    has_proxy = any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in list(os.environ))
    if has_proxy and listed != "*":
        os.environ["no_proxy"] = ",".join(dict.fromkeys(filter(None, [*listed.split(","), *_LOOPBACK])))
