"""Addresses and ports, chiefly for child processes that cannot be told to bind port 0 themselves."""

import socket
import subprocess
import time
from ipaddress import ip_address


def is_loopback(host: str) -> bool:
    """Judged by its spelling: whoever owns any other name decides what it resolves to."""
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def local_url(host: str, port: int) -> str:
    """Where a client on this machine finds a server that is bound to `host`."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host := host.strip("[]"), host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def free_port() -> int:
    # It must not listen: a child that another thread forks just now would keep it open, and pass for the server.
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def wait_for_port(
    port: int, process: "subprocess.Popen[bytes] | subprocess.Popen[str]", seconds: float = 120
) -> bool:
    """False if the process ends, or the time is up, before it listens."""
    give_up = time.monotonic() + seconds
    while process.poll() is None and time.monotonic() < give_up:
        try:
            socket.create_connection(("127.0.0.1", port), timeout=5).close()
        except OSError:
            time.sleep(0.05)
        else:
            return True
    return False
