"""`canarium --help` beside `import prefect`."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from measuring import CANARIUM, Comparison, in_turns, process


def compare(folder: Path, repeats: int) -> Iterator[Comparison]:
    ours = partial(process, folder, CANARIUM, "--help")
    theirs = partial(process, folder, sys.executable, "-c", "import prefect", PREFECT_HOME=str(folder))
    yield Comparison("`canarium --help`", "`import prefect`", *in_turns([ours, theirs], 3 * repeats), 0.25)
