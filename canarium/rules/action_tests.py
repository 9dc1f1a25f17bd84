"""Run Action Tests: decide each case as a live call would be decided, and compare with what it expects."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from canarium.config.yaml_file import YamlFile
from canarium.errors import ConfigError
from canarium.rules.cases import Case, CaseFile, Setting
from canarium.rules.coverage import Coverage, Tally
from canarium.rules.decision import Evaluation, SourceHealth
from canarium.rules.rule_file import Outcome, RuleFile
from canarium.rules.sources.base import Source


class ActionTestError(ConfigError, ValueError):
    """The rule file or the case file is unreadable or invalid, so nothing ran."""


@dataclass(slots=True)
class ActionTestResult:
    name: str
    tool: str
    expected: Outcome
    actual: Literal[Outcome, "error"]
    passed: bool
    reasons: list[str]
    preview: str | None
    source_health: list[SourceHealth]
    error: str | None


@dataclass(frozen=True)
class ActionTestReport:
    config_path: str
    cases_path: str
    results: list[ActionTestResult]
    coverage: Coverage

    @property
    def total(self) -> int:
        return len(self.results)

    @property
    def passed(self) -> int:
        return sum(result.passed for result in self.results)

    @property
    def failed(self) -> int:
        return self.total - self.passed

    @property
    def successful(self) -> bool:
        return self.failed == 0

    def heading(self) -> dict[str, Any]:
        """The JSON report without its results."""
        summary = {"total": self.total, "passed": self.passed, "failed": self.failed}
        return {"schema_version": 1, "config": self.config_path, "cases": self.cases_path, "summary": summary}

    def to_dict(self) -> dict[str, Any]:
        """The JSON report."""
        return self.heading() | {"results": [asdict(result) for result in self.results]}


def run_action_tests(
    config_path: str | os.PathLike[str] = "actionrail.yaml",
    cases_path: str | os.PathLike[str] = "actionrail.cases.yaml",
    *,
    live_sources: bool = False,
) -> ActionTestReport:
    """Run every case. Without `live_sources`, no Source is built and nothing touches the network."""
    rules, cases, sources = _load(config_path, cases_path, live_sources)
    tally = Tally()
    results = [_run(case, rules, sources, tally) for case in cases]
    return ActionTestReport(_printable(config_path), _printable(cases_path), results, tally.coverage(rules))


def _load(
    config_path: str | os.PathLike[str], cases_path: str | os.PathLike[str], live: bool
) -> tuple[RuleFile, list[Case], Mapping[str, Source]]:
    problems: list[str] = []
    rules = None
    cases: list[Case] = []
    sources: Mapping[str, Source] = {}
    try:
        rule_file = YamlFile(config_path)
        rules = RuleFile.read(rule_file)
    except ConfigError as error:
        problems += error.problems
    try:
        cases = YamlFile(cases_path).parse(CaseFile, Setting(rules, live)).cases
    except ConfigError as error:
        problems += error.problems
    if rules and live:
        from canarium.rules.sources.live import live_sources

        needed = {name for case in cases for name in rules.tools[case.tool].sources - case.fixtures.keys()}
        try:
            sources = live_sources(rule_file, rules, needed=needed)
        except ConfigError as error:
            problems += error.problems
    if problems or not rules:
        raise ActionTestError(*problems)
    return rules, cases, sources


def _run(case: Case, rules: RuleFile, live: Mapping[str, Source], tally: Tally) -> ActionTestResult:
    sources: Mapping[str, Source] = {**live, **case.fixtures}
    try:
        evaluation = Evaluation(rules, case.tool, case.args, case.context, sources, datetime.now(UTC))
        actual, preview = evaluation.outcome, evaluation.preview
    except Exception as error:
        problem = f"{type(error).__name__} while deciding this case"
        return ActionTestResult(case.name, case.tool, case.expect, "error", False, [], None, [], problem)
    tally.add(case.tool, evaluation)
    reasons = [ruling.reason(with_values=True) for ruling in evaluation.rulings]
    health = list(evaluation.health.values())
    return ActionTestResult(
        case.name, case.tool, case.expect, actual, actual == case.expect, reasons, preview, health, None
    )


def _printable(path: str | os.PathLike[str]) -> str:
    return os.fsencode(path).decode(errors="replace")
