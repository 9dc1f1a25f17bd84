"""For servers that run as child processes and cannot be told to bind port 0 themselves."""

import socket
import subprocess
import time


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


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
