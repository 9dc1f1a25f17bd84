"""A script that runs one command for `command.py`, and ends all of its processes afterwards.

It is a process of its own so that it outlives a killed Canarium: its input then closes, just as it does at a
deadline or a cancel.
"""

import ctypes
import json
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil

_PR_SET_CHILD_SUBREAPER = 36
_PATIENCE_SECONDS = 10


def main(report: int) -> None:
    if sys.platform == "linux":
        # A process that detaches itself then becomes our child and not init's, so it can still be found.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    stops: list[int] = []
    for stop in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(stop, lambda number, frame: stops.append(number))
    order = json.loads(sys.stdin.readline())
    outcome: dict[str, object]
    try:
        command = subprocess.Popen(**order, stdin=subprocess.DEVNULL, start_new_session=True)
    except (OSError, ValueError) as error:
        outcome = {"not_started": str(error)}
    else:
        try:
            while command.poll() is None and not stops and not select.select([sys.stdin], [], [], 0.02)[0]:
                pass
        finally:
            _end_all(command)
        outcome = {"code": command.returncode}
    with suppress(OSError):
        os.write(report, json.dumps(outcome).encode())


def _end_all(command: "subprocess.Popen[bytes]") -> None:
    doomed = psutil.Process().children(recursive=True)
    with suppress(OSError):
        os.killpg(command.pid, signal.SIGKILL)
    give_up = time.monotonic() + _PATIENCE_SECONDS
    while doomed and time.monotonic() < give_up:
        for process in doomed:
            with suppress(psutil.Error):
                process.kill()
        if command.poll() is not None:
            with suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass
        time.sleep(0.005)
        doomed = psutil.Process().children(recursive=True)


if __name__ == "__main__":
    main(int(sys.argv[1]))
