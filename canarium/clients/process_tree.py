"""For keepers: small processes that stand between Canarium and a program, and end all that it started.

A keeper is a process of its own so that it outlives a killed Canarium.
"""

import ctypes
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

_PR_SET_CHILD_SUBREAPER = 36
_PATIENCE_SECONDS = 10


def keeper_command(module: str, *arguments: str) -> list[str]:
    """Call a module's `main` in an isolated Python, since the folder and environment are the program's."""
    root = str(Path(__file__).parents[2])
    code = f"import sys; sys.path.append({root!r}); import {module} as keeper; keeper.main(*sys.argv[1:])"
    return [sys.executable, "-I", "-c", code, *arguments]


def adopt_orphans() -> None:
    """On Linux, a process that detaches itself then becomes our child and not init's, so it can be found."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def end_tree(leader: "subprocess.Popen[bytes]") -> None:
    """Kill the leader's process group and every descendant of this process, and wait until they are gone."""
    doomed = psutil.Process().children(recursive=True)
    with suppress(OSError):
        os.killpg(leader.pid, signal.SIGKILL)
    give_up = time.monotonic() + _PATIENCE_SECONDS
    while doomed and time.monotonic() < give_up:
        for process in doomed:
            with suppress(psutil.Error):
                process.kill()
        if leader.poll() is not None:
            with suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass
        time.sleep(0.005)
        doomed = psutil.Process().children(recursive=True)
