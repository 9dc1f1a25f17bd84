"""Passing a step's transcript to whoever watches the run."""

from canarium.runner.assembly import Assembly
from canarium.runner.progress import Progress

MAX_SHOWN = 1500
_TAIL = 500


def show_masked(assembly: Assembly, scenario_id: str, progress: Progress, *lines: str) -> None:
    # Masked before it is cut, or half of a secret would show.
    for line in map(assembly.masked, lines):
        if (
            cut := len(line) - MAX_SHOWN
        ) > 0:  # Its end is kept, since a command's last words say why it failed.
            line = f"{line[: MAX_SHOWN - _TAIL]} … {cut:,} more characters … {line[-_TAIL:]}"
        progress.detail(scenario_id, line)
