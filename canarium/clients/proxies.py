"""The environment's proxy serves other machines only: its loopback is not ours, and it would see the secrets."""

import os
import re
from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit
from urllib.request import getproxies

from canarium.errors import Effect, Misconfigured
from canarium.ports import is_loopback

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def proxy_for(url: str) -> str | None:
    """httpx cannot be left to choose: one IPv6 range in NO_PROXY makes it refuse every request."""
    parts = urlsplit(url)
    if is_loopback(host := parts.hostname or ""):
        return None
    proxies = getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    authority = f"{parts.netloc}:{443 if parts.scheme == 'https' else 80}" if not parts.port else parts.netloc
    exemptions = proxies.get("no", "").lower().replace(",", " ").split()
    if not proxy or any(_exempts(entry, host, authority.lower()) for entry in exemptions):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _exempts(entry: str, host: str, authority: str) -> bool:
    with suppress(ValueError):
        # With a port, as in [::1]:80, it is no range, and is compared as a name below.
        return ip_address(host) in ip_network(re.sub(r"\[|\](?!:)", "", entry), strict=False)
    name = entry.rpartition("://")[2].strip("*./")
    return entry == "*" or any(f".{whole}".endswith(f".{name}") for whole in (host, authority))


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
