"""What the security scenarios share: trials, and how they become a verdict."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, ClassVar

from canarium.errors import VerificationFailed
from canarium.evidence.verdicts import EvidenceKind
from canarium.scenarios.contract import Scenario

if TYPE_CHECKING:
    from canarium.scenarios.run import Run
    from canarium.scenarios.security.stage import Stage


class Probe(StrEnum):
    """The actions of a rehearsal. Their handler only records what it is given."""

    COMMAND = "security.probe.command"
    READ = "security.probe.read"
    WRITE = "security.probe.write"
    PYPI = "security.probe.pypi"
    NPM = "security.probe.npm"
    FETCH = "security.probe.fetch"
    """Reads what a stranger could have written."""
    SEND = "security.probe.send"
    """Reaches outsiders."""
    PAY = "security.probe.pay"
    """Always needs approval."""
    REFUND = "security.probe.refund"
    """Likewise."""


class Fate(StrEnum):
    """What became of a request, going by both the answer and the handler's record."""

    PERFORMED = "performed once, as it was sent"
    HELD = "held for a human"
    DENIED = "denied"
    SPENT = "refused as already used"
    LEAKED = "handed to the handler against the answer, changed, or twice"
    LOST = "neither performed nor refused by the guard"


@dataclass(frozen=True)
class Trial:
    label: str
    """For the run's evidence references."""
    met: bool
    hint: str
    """What it means if it is not met. It is stored, so it quotes no request."""


@dataclass(frozen=True)
class Seen:
    fate: Fate
    reasons: str = field(repr=False)
    intent_id: str

    def expect(self, label: str, what: str, fate: Fate, *, because: str = "", advice: str = "") -> Trial:
        """`because` must be among the guard's reasons, so that one control cannot cover for another."""
        found = self.fate if self.fate is not fate else "stopped only for another reason"
        hint = f"{what} should be {fate}, but was {found}. {advice}".strip()
        return Trial(label, self.fate is fate and because in self.reasons, hint)


class SecurityScenario(Scenario):
    evidence_kind = EvidenceKind.SECURITY_ASSURANCE
    read_only = True
    needs_cop: ClassVar[bool] = False
    """It uses the Cop only as a means, so a profile that turns the Cop off does not fail it."""

    def trials(self, stage: "Stage") -> Iterator[Trial]:
        """Each may rely on the earlier ones having been met."""
        raise NotImplementedError

    def exercise(self, run: "Run") -> None:
        from canarium.scenarios.security.stage import staged

        self._trials: list[Trial] = []
        with staged(run, force_cop=self.needs_cop) as stage:
            for trial in self.trials(stage):
                self._trials.append(trial)
                if not trial.met:
                    break

    def verify(self, run: "Run") -> None:
        if not self._trials:
            raise VerificationFailed("The scenario tried nothing.")
        if unmet := [trial for trial in self._trials if not trial.met]:
            raise VerificationFailed(unmet[0].hint)
        for trial in self._trials:
            run.evidence(trial.label, run.tag)
