"""A real Radicale, as a separate process on loopback."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from canarium.errors import CanariumError, ConfigError
from canarium.ports import free_port, wait_for_port


@contextmanager
def radicale(username: str, password: str) -> Iterator[str]:
    """Yield the URL of a new server with one user and no calendar."""
    if find_spec("radicale") is None:
        raise ConfigError("Radicale is not installed. Install Canarium with its `demo` extra.")
    with tempfile.TemporaryDirectory(prefix="canarium-radicale-") as name:
        folder, port = Path(name), free_port()
        (folder / "users").write_text(f"{username}:{password}\n", encoding="utf-8")
        (folder / "config").write_text(
            f"[server]\nhosts = 127.0.0.1:{port}\n"
            f"[auth]\ntype = htpasswd\nhtpasswd_filename = {folder / 'users'}\n"
            "htpasswd_encryption = plain\ndelay = 0\n"
            f"[storage]\nfilesystem_folder = {folder / 'collections'}\n"
            "[logging]\nlevel = warning\n",
            encoding="utf-8",
        )
        log = folder / "log"
        command = [sys.executable, "-m", "radicale", "--config", str(folder / "config")]
        # In a session of its own, so that Ctrl-C leaves it up while a run cleans up.
        with (
            log.open("wb") as output,
            subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True) as process,
        ):
            try:
                if not wait_for_port(port, process):
                    raise CanariumError(f"Radicale did not start:\n{log.read_text('latin-1')[-2000:]}")
                yield f"http://127.0.0.1:{port}"
            finally:
                process.kill()
