"""Narrowing the canaries down."""

from dataclasses import dataclass
from typing import Literal

from canarium.reports.canaries import ScenarioReport

StatusFilter = Literal[
    "failing", "regressed", "stale", "passing", "never_run", "not_established", "muted", "paused"
]


@dataclass(frozen=True)
class Search:
    """An empty field asks for nothing."""

    q: str
    label: str
    profile: str
    status: str

    def __bool__(self) -> bool:
        return bool(self.q or self.label or self.profile or self.status)

    def matches(self, entry: ScenarioReport, summary: str) -> bool:
        if self.profile not in ("", entry.target_profile):
            return False
        labels = labels_of(entry)
        if self.label and not {self.label, self.label.replace(":", "=", 1)} & {*labels, *entry.labels}:
            return False
        if self.status and self.status not in _statuses(entry):
            return False
        error = entry.evidence.error_class if entry.evidence else None
        text = " ".join([entry.id, entry.target_profile or "", summary, error or "", *labels]).casefold()
        return all(word in text for word in self.q.casefold().split())


def labels_of(entry: ScenarioReport) -> list[str]:
    return [f"{name}={value}" for name, value in entry.labels.items()]


def _statuses(entry: ScenarioReport) -> set[str]:
    also = {
        "failing": entry.status == "regressed",
        "stale": entry.stale,
        "muted": entry.muted,
        "paused": entry.paused,
    }
    return {entry.status, *(name for name, holds in also.items() if holds)}
