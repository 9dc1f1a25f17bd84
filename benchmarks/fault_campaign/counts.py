"""What every part of the campaign counts."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum

STRUCK = "times that each kind struck"
"""The title of the figures in which a full campaign may leave no zero."""


class Count(StrEnum):
    FALSE_PASSES = "false passes"
    ARTIFACTS = "artifacts off the record"
    STRANGERS = "strangers' items touched"
    NOTICES = "notices lost or repeated"
    BLAME = "regressions for our own trouble"
    WRITES = "writes sent twice"
    SECRETS = "secrets stored or printed"
    WRONG = "wrong results"
    """A drill did not end as it must: with another outcome, say, or without naming the cause."""
    IRREGULARITIES = "irregularities"
    """No broken promise, but nothing that should happen: a traceback, a hang, a run without a verdict."""


class Findings(dict[Count, list[str]]):
    """A sentence for each violation."""

    def __init__(self):
        super().__init__({count: [] for count in Count})

    def add(self, more: Mapping[Count, list[str]]):
        for count, found in more.items():
            self[count] += found


@dataclass(frozen=True)
class Result:
    findings: Findings
    figures: Mapping[str, Counter[str]]

    @property
    def never_struck(self) -> list[str]:
        kinds = (counts for title, counts in self.figures.items() if title.endswith(STRUCK))
        return [name for counts in kinds for name, times in counts.items() if not times]


def total(results: Iterable[Result]) -> Result:
    findings, figures = Findings(), defaultdict(Counter)
    for result in results:
        findings.add(result.findings)
        for title, counts in result.figures.items():
            figures[title].update(counts)
    return Result(findings, figures)
