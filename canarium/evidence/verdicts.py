"""What an outcome means, given what came before. Pure functions."""

from dataclasses import dataclass
from enum import StrEnum


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    CLEANUP_FAILED = "cleanup_failed"
    NOT_ESTABLISHED = "not_established"
    SKIPPED = "skipped"

    @property
    def is_failure(self) -> bool:
        return self in (Outcome.FAILED, Outcome.CLEANUP_FAILED)

    @property
    def is_evidence(self) -> bool:
        """Whether the run says anything about the service."""
        return self is Outcome.PASSED or self.is_failure


class Phase(StrEnum):
    EXERCISE = "exercise"
    VERIFY = "verify"
    CLEANUP = "cleanup"


class EvidenceKind(StrEnum):
    OPERATIONAL = "operational"
    SECURITY_ASSURANCE = "security_assurance"


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    error_class: str | None = None
    failed_phase: Phase | None = None
    hint: str | None = None


@dataclass(frozen=True)
class Classification:
    is_establishment_failure: bool
    is_regression: bool
    starts_regression: bool
    is_recovery: bool


def classify(outcome: Outcome, *, has_passed: bool, regressed: bool) -> Classification:
    """`has_passed` and `regressed` describe this scenario and profile before the run."""
    starts = outcome.is_failure and has_passed and not regressed
    return Classification(
        is_establishment_failure=outcome.is_failure and not has_passed,
        is_regression=starts or (regressed and outcome is not Outcome.PASSED),
        starts_regression=starts,
        is_recovery=regressed and outcome is Outcome.PASSED,
    )
