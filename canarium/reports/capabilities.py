"""Each workspace's capabilities, from its policy, its tools' probes and the canaries' evidence."""

from collections.abc import Iterable, Iterator, Sequence

from canarium.actions.capabilities import (
    Capabilities,
    Capability,
    Finding,
    Need,
    Snapshot,
    State,
    decide,
    tally,
)
from canarium.actions.descriptors import HostActionDescriptor
from canarium.actions.permission import Permission
from canarium.actions.probes import PROBE_SECONDS, Probe, Prober
from canarium.reports.canary_evidence import CanaryEvidence
from canarium.reports.view import FlowStates
from canarium.runner.assembly import Assembly


class CapabilityResolver:
    """Keep one for as long as probes' answers should be shared."""

    def __init__(self, assembly: Assembly, probe_seconds: float = PROBE_SECONDS) -> None:
        self._assembly = assembly
        self._prober = Prober(
            assembly.tools, assembly.config.state_dir, lambda: assembly.store.now().timestamp(), probe_seconds
        )
        # Only scenarios can call a descriptor that has no tool name, so it is no workspace's capability.
        self._descriptors = [d for _, d in sorted(assembly.catalog.descriptors.items()) if d.tool_name]

    def resolve(
        self,
        flow_states: FlowStates | None = None,
        workspaces: Sequence[str] | None = None,
        patience: float | None = None,
    ) -> Capabilities:
        """For these workspaces, or for all that are configured. `patience` cuts the wait for probes short."""
        names = sorted(self._assembly.config.workspaces) if workspaces is None else workspaces
        permissions = {
            name: [(d, self._assembly.dispatcher.permission(d, name)) for d in self._descriptors]
            for name in names
        }
        probed = self._prober.findings(
            (probe for pairs in permissions.values() for pair in pairs for probe in _probes(*pair)), patience
        )
        evidence = CanaryEvidence(self._assembly, self._descriptors, flow_states)
        snapshots = []
        for name, pairs in permissions.items():
            capabilities = []
            for descriptor, permission in pairs:
                answers = _together([probed[probe] for probe in _probes(descriptor, permission)])
                proof = evidence.findings(descriptor, permission.tools)
                verdict = decide([*_policy(permission), *answers, *proof])
                capabilities.append(self._capability(descriptor, permission, verdict, evidence))
            snapshots.append(
                Snapshot(
                    workspace=name,
                    generated_at=self._assembly.store.now(),
                    summary=tally(capabilities),
                    capabilities=capabilities,
                )
            )
        return Capabilities(summary=tally(c for s in snapshots for c in s.capabilities), workspaces=snapshots)

    def _capability(
        self,
        descriptor: HostActionDescriptor,
        permission: Permission,
        verdict: Finding,
        evidence: CanaryEvidence,
    ) -> Capability:
        catalog = self._assembly.catalog
        return Capability(
            id=descriptor.id,
            kind=descriptor.access,
            owner=catalog.specs[descriptor.performs[0]].owner,
            origin=catalog.origins["descriptor", descriptor.id],
            summary=descriptor.summary,
            action_ids=list(descriptor.performs),
            tools=list(permission.tools),
            requirements=[
                Need.model_validate(need, from_attributes=True) for need in descriptor.requirements
            ],
            setup_hint=descriptor.setup_hint,
            recovery_hint=descriptor.recovery_hint,
            documentation=descriptor.documentation,
            status=verdict.state,
            reason=verdict.reason,
            approval_required=permission.needs_approval,
            cop_review_required=permission.needs_cop,
            canary_scenarios=sorted(set(evidence.canaries(descriptor).values())),
        )


def _policy(permission: Permission) -> Iterator[Finding]:
    if not permission.enabled:
        yield Finding(State.UNCONFIGURED, "The workspace's profiles enable no tool for it.")
    if permission.denied:
        yield Finding(State.DENIED_BY_POLICY, permission.denied)


def _probes(descriptor: HostActionDescriptor, permission: Permission) -> list[Probe]:
    if not (descriptor.probe or permission.tools) or not permission.enabled or permission.denied:
        return []
    return [(descriptor.probe, tool) for tool in permission.tools or [None]]


def _together(answers: list[Finding]) -> Iterable[Finding]:
    """A capability that one tool still serves is degraded, not unavailable."""
    if all(answer.state is State.UNAVAILABLE for answer in answers):
        return answers
    return [Finding(State.DEGRADED, a.reason) if a.state is State.UNAVAILABLE else a for a in answers]
