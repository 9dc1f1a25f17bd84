"""What the canaries say of a capability on one tool. A pass on staging says nothing of production."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from canarium.actions.capabilities import Finding, State
from canarium.actions.descriptors import HostActionDescriptor
from canarium.errors import ConfigError
from canarium.evidence.runs import RunRecord
from canarium.evidence.verdicts import Outcome
from canarium.reports.canaries import ScenarioReport, read_canaries
from canarium.reports.view import FlowStates, reading
from canarium.runner.assembly import Assembly
from canarium.runner.revisions import tool_revisions


class CanaryEvidence:
    def __init__(
        self, assembly: Assembly, descriptors: Iterable[HostActionDescriptor], flow_states: FlowStates | None
    ) -> None:
        self._assembly = assembly
        names = {name for descriptor in descriptors for name in self.canaries(descriptor).values()}
        with reading(assembly.store, flow_states) as (session, view):
            entries = read_canaries(assembly, session, view, names, steps=False).entries
        self._entries: dict[str, list[ScenarioReport]] = defaultdict(list)
        for entry in entries:
            self._entries[entry.id].append(entry)
        self._places = tool_revisions(assembly.config, assembly.config.tools)

    def canaries(self, descriptor: HostActionDescriptor) -> dict[str, str]:
        """The scenario that must prove each of its actions, where one must."""
        specs = (self._assembly.catalog.specs[action_id] for action_id in descriptor.performs)
        return {spec.id: spec.canary_scenario for spec in specs if spec.canary_scenario}

    def findings(self, descriptor: HostActionDescriptor, tools: Sequence[str]) -> Iterator[Finding]:
        """`tools` are those through which a workspace would call it. Each needs evidence of its own."""
        for action_id, name in self.canaries(descriptor).items():
            if name not in self._assembly.catalog.scenarios:
                yield Finding(State.NOT_ESTABLISHED, f"{name} is declared, but not implemented.")
                continue
            runs = [(entry, entry.evidence) for entry in self._entries[name] if entry.evidence]
            for tool in tools or [""]:
                relevant = [(entry, run) for entry, run in runs if not tool or self._used(run, tool)]
                yield from (self._judge(entry, run, action_id) for entry, run in relevant)
                if not relevant:
                    yield Finding(State.NOT_ESTABLISHED, self._lack(name, tool, [run for _, run in runs]))

    def _used(self, run: RunRecord, tool: str) -> bool:
        if run.tools:
            return run.tools.get(tool) == self._places[tool]
        with suppress(ConfigError):  # Runs from 0.1.0 name no tool, so today's plan speaks for them.
            return tool in self._assembly.plan(run.scenario_id, run.target_profile).tools
        return False

    def _judge(self, entry: ScenarioReport, run: RunRecord, action_id: str) -> Finding:
        name = f"{entry.id} on {entry.target_profile}" if len(self._assembly.targets) > 1 else entry.id
        if run.outcome is not Outcome.PASSED:
            story = "has regressed" if run.is_regression else "fails, and has never passed"
            return Finding(State.DEGRADED, f"{name} {story}: {run.error_class} in {run.failed_phase}.")
        if action_id not in run.action_ids:
            return Finding(State.NOT_ESTABLISHED, f"{name} has not passed since it took on this action.")
        if entry.stale and entry.next_due_at:
            return Finding(State.DEGRADED, f"The evidence is stale: a run of {name} is overdue.")
        if entry.stale:
            return Finding(State.DEGRADED, f"The evidence is stale, and {name} is not scheduled.")
        return Finding(State.READY, f"{name} passed.")

    def _lack(self, name: str, tool: str, runs: list[RunRecord]) -> str:
        if any(tool in run.tools for run in runs):
            return f"{name} has not run since the tool {tool} was pointed elsewhere."
        if runs:
            return (
                f"{name} has no pass with the tool {tool}. Run it on a target whose profile uses that tool."
            )
        advice = "" if name in self._assembly.selected else " Add it to scenario_ids."
        return f"{name} has no pass on any target.{advice}"
