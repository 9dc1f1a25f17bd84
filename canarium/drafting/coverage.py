"""Which of a tool's operations the config's own scenarios already send."""

import re
from collections import defaultdict
from collections.abc import Sequence

from canarium.drafting.operations import PARAMETER, Operation
from canarium.reports.report import build_report
from canarium.runner.assembly import Assembly
from canarium.scenario_files.scenario import StepScenario


def sent_by_config(
    assembly: Assembly, tool: str, operations: Sequence[Operation]
) -> dict[Operation, set[str]]:
    """With the IDs of the scenarios that send each."""
    by_method: dict[str, dict[str, Operation]] = defaultdict(dict)
    for operation in operations:
        by_method[operation.method].setdefault(
            PARAMETER.sub("{}", operation.path or operation.target).strip("/"), operation
        )
    found: dict[Operation, set[str]] = {}
    for (method, written), senders in _requests(assembly, tool).items():
        offered = by_method[method]
        pattern = re.compile(re.escape(written) if method == "call" else _pattern(written))
        # /issues/pinned is not /issues/{id}.
        if matching := [shape for shape in offered if pattern.fullmatch(shape)]:
            found.setdefault(offered[min(matching, key=lambda shape: shape.count("{}"))], set()).update(
                senders
            )
    return found


def only_ever_failed(assembly: Assembly) -> set[str]:
    """The scenarios that have run, and have passed on no target."""
    entries = [entry for entry in build_report(assembly).scenarios if entry.evidence]
    return {entry.id for entry in entries} - {entry.id for entry in entries if entry.status != "failing"}


def _requests(assembly: Assembly, tool: str) -> dict[tuple[str, str], set[str]]:
    senders = defaultdict(set)
    for scenario in assembly.catalog.scenarios.values():
        for bound in scenario.steps if issubclass(scenario, StepScenario) else ():
            if (step := bound.step).tool == tool and step.kind != "get":
                senders[step.kind, str(getattr(step, step.kind))].add(scenario.id)
    return senders


def _pattern(path: str) -> str:
    """Any part of a step's path may fill a parameter. The user's own value may fill several, as "owner/repo" does."""
    parts = []
    for segment in (
        re.sub(r"\$\{(var|env|file):[^{}]*\}", "${own}", path).partition("?")[0].strip("/").split("/")
    ):
        if segment == "${own}":
            parts.append(r"\{\}(/\{\}){0,3}")
        else:
            literal = re.escape(re.sub(r"\$\{[^{}]*\}", "{}", segment))
            parts.append(rf"({literal}|\{{\}}(\.json)?)")
    return "/".join(parts)
