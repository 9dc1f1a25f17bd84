"""Which tools, checks and policies the cases have made both pass and fail."""

from dataclasses import dataclass
from typing import Literal

from canarium.rules.decision import Evaluation
from canarium.rules.rule_file import RuleFile


@dataclass(frozen=True, slots=True)
class Gap:
    kind: Literal["tool", "check", "policy"]
    name: str
    """Its key in the rule file, below `tools`."""
    never: list[str]
    """`passed`, `failed` or both."""


@dataclass(frozen=True, slots=True)
class Coverage:
    total: int
    covered: int
    gaps: list[Gap]


class Tally:
    """A tool passes when it is allowed. A check whose Source gave no answer has neither passed nor failed."""

    def __init__(self) -> None:
        self._seen: set[tuple[object, ...]] = set()

    def add(self, tool: str, evaluation: Evaluation) -> None:
        self._seen.add((tool, evaluation.outcome == "allow"))
        for ruling in evaluation.rulings:
            self._seen.add((tool, ruling.argument, ruling.kind, ruling.position, ruling.passed))

    def coverage(self, rules: RuleFile) -> Coverage:
        parts = []
        for tool, rule in rules.tools.items():
            parts.append(Gap("tool", tool, self._never(tool)))
            for name, argument in rule.args.items():
                if ground := argument.ground:
                    for index in range(len(ground.steps)):
                        key = f"{tool}.args.{name}.ground" + (f".checks[{index}]" if ground.checks else "")
                        parts.append(Gap("check", key, self._never(tool, name, "check", index)))
                for index in range(len(argument.policy)):
                    key = f"{tool}.args.{name}.policy" + (f"[{index}]" if len(argument.policy) > 1 else "")
                    parts.append(Gap("policy", key, self._never(tool, name, "policy", index)))
        gaps = [part for part in parts if part.never]
        return Coverage(len(parts), len(parts) - len(gaps), gaps)

    def _never(self, *part: object) -> list[str]:
        results = {"passed": True, "failed": False}
        return [word for word, passed in results.items() if (*part, passed) not in self._seen]
