"""A private MariaDB server on loopback."""

import getpass
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pymysql

from tests.support.postgres import free_port
from tests.support.programs import program


@contextmanager
def mariadb_server(*options):
    """Yield the port of a new server, whose superuser `root` needs no password."""
    install, server = program("mariadb-install-db"), program("mariadbd")
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="canarium-maria-") as folder:
        common = [
            "--no-defaults",
            f"--datadir={folder}/data",
            f"--user={getpass.getuser()}",
            "--innodb-log-file-size=4M",
            "--innodb-buffer-pool-size=16M",
            "--innodb-flush-log-at-trx-commit=0",
        ]
        setup = [install, *common, "--auth-root-authentication-method=normal", "--skip-test-db"]
        subprocess.run(setup, check=True, capture_output=True)
        log = Path(folder, "log")
        listen = [f"--port={port}", "--bind-address=127.0.0.1", f"--socket={folder}/socket"]
        with log.open("wb") as output:
            process = subprocess.Popen([server, *common, *listen, *options], stdout=output, stderr=output)
        try:
            give_up = time.monotonic() + 120
            while not _answers(port):
                assert process.poll() is None and time.monotonic() < give_up, log.read_text()
                time.sleep(0.1)
            yield port
        finally:
            process.kill()
            process.wait()


def _answers(port):
    try:
        pymysql.connect(host="127.0.0.1", port=port, user="root").close()
    except pymysql.OperationalError:
        return False
    return True
