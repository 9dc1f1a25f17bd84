"""What the security scenarios share: trials, and how they become a verdict."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, ClassVar

from canarium.errors import Unreachable, VerificationFailed
from canarium.evidence.verdicts import EvidenceKind
from canarium.scenarios.contract import Scenario
from canarium.scenarios.security.trials import Trial

if TYPE_CHECKING:
    from canarium.scenarios.run import Run
    from canarium.scenarios.security.stage import Stage
    from canarium.scenarios.security.workspaces import Workspace

_FAULTS_SHOWN = 3


class SecurityScenario(Scenario):
    evidence_kind = EvidenceKind.SECURITY_ASSURANCE
    read_only = True
    needs_cop: ClassVar[bool] = False
    """It uses the Cop only as a means, so a profile that turns the Cop off does not fail it."""

    needs_schemas: ClassVar[bool] = True
    """Its verdict on a workspace rests on what the servers say that their calls take."""

    def trials(self, stage: "Stage") -> Iterator[Trial]:
        """That the control works, on probes. Each may rely on the earlier ones having been met."""
        raise NotImplementedError

    def workspace_trials(self, stage: "Stage", workspace: "Workspace") -> Iterator[Trial]:
        """That the workspace's own policy, tools and marks leave the control on."""
        raise NotImplementedError

    def exercise(self, run: "Run") -> None:
        from canarium.scenarios.security.stage import staged
        from canarium.scenarios.security.workspaces import workspaces_of

        self._labels: list[str] = []
        self._faults: list[str] = []
        self._unjudged: list[str] = []
        with staged(run, force_cop=self.needs_cop) as stage:
            self._try(self.trials(stage))
            patience = run.deadline.within(run.deadline.left / 2 if self.needs_schemas else 0)
            for workspace in workspaces_of(stage.live, patience):
                stage.enter(workspace.name)
                self._try(self.workspace_trials(stage, workspace), f"Workspace {workspace.name!r}: ")
                self._labels.append(f"workspace-{workspace.name}")
                if self.needs_schemas and workspace.unlisted:
                    self._unjudged.append(_unjudged(workspace))

    def verify(self, run: "Run") -> None:
        for error, hints in ((VerificationFailed, self._faults), (Unreachable, self._unjudged)):
            if hints:
                more = len(hints) - _FAULTS_SHOWN
                rest = [f"Other workspaces that fail: {more}."] if more > 0 else []
                raise error(" ".join([*hints[:_FAULTS_SHOWN], *rest]))
        if not self._labels:
            raise VerificationFailed("The scenario tried nothing.")
        for label in self._labels:
            run.evidence(label, run.tag)

    def _try(self, trials: Iterable[Trial], where: str = "") -> None:
        for trial in trials:
            if not trial.met:
                self._faults.append(where + trial.hint)
                return
            self._labels.append(trial.label)


def _unjudged(workspace: "Workspace") -> str:
    action, why = workspace.unlisted[0]
    return (
        f"Workspace {workspace.name!r}: {action.descriptor.id} cannot be judged, since the server of "
        f"[tools.{action.tool}] did not describe it. {why}"
    )
