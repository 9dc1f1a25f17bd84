"""The one pipeline that decides a proposed action, for Action Tests and live calls alike."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple, TypedDict

from canarium.rules.conditions import Policy
from canarium.rules.preview import fill
from canarium.rules.rule_file import Outcome, Retry, RuleFile, Write
from canarium.rules.sources.base import Lookup, Rows, Source, SourceError, Unbindable
from canarium.rules.values import number, shown


class SourceHealth(TypedDict):
    name: str
    status: Literal["healthy", "failed"]
    message: str


class Ruling(NamedTuple):
    """What one check or policy came to."""

    argument: str
    kind: Literal["check", "policy"]
    position: int
    """Among the argument's checks, or its policies."""
    passed: bool | None
    """None if the Source gave no answer."""
    outcome: Outcome
    detail: str
    values: str = ""
    """The values behind `detail`. They may be secret."""

    def reason(self, *, with_values: bool = False) -> str:
        if self.kind == "policy":
            label = "✓ policy" if self.passed else "⏸ policy"
        else:
            label = "✓ ground" if self.passed else "⚠ ground" if self.passed is None else "✗ ground"
        reason = f"{label} {self.argument}: {self.detail}"
        return f"{reason} ({self.values})" if with_values and self.values else reason


@dataclass(frozen=True, slots=True)
class Decision:
    """The verdict on one action. `reasons` and `source_health` hold no argument, context or row value."""

    outcome: Outcome
    reasons: list[str]
    source_health: list[SourceHealth] = field(default_factory=list)
    preview: str | None = field(default=None, repr=False)
    """Unredacted: for the person who approves the action."""
    report_preview: str | None = None
    """Shows only the `report_args`: for logs, notices and anything stored."""
    model_preview: str | None = None
    """Shows no argument: for the model."""


class Evaluation:
    """Runs every check and policy of one tool's rule, with no early exit."""

    def __init__(
        self,
        rules: RuleFile,
        tool: str,
        args: Mapping[str, object],
        context: Mapping[str, object],
        sources: Mapping[str, Source],
        now: datetime,
    ) -> None:
        rule = rules.tools[tool]
        self.rulings: list[Ruling] = []
        self.health: dict[str, SourceHealth] = {}
        self._write: Write = rule.write
        self._args, self._sources, self._now = args, sources, now
        for name, argument in rule.args.items():
            for index, (check, retry) in enumerate(argument.ground.steps if argument.ground else ()):
                lookup = Lookup(check, args.get(name), args, context, rules.context_names, rule.declared)
                self.rulings.append(Ruling(name, "check", index, *self._check(lookup, retry)))
            for index, policy in enumerate(argument.policy):
                self.rulings.append(Ruling(name, "policy", index, *self._policy(policy)))

    @property
    def outcome(self) -> Outcome:
        outcomes = [ruling.outcome for ruling in self.rulings]
        return "block" if "block" in outcomes else "hold" if "hold" in outcomes else "allow"

    @property
    def preview(self) -> str | None:
        return fill(self._write.preview, self._args, visible=self._args)

    def decision(self) -> Decision:
        return Decision(
            self.outcome,
            [ruling.reason() for ruling in self.rulings],
            list(self.health.values()),
            self.preview,
            fill(self._write.preview, self._args, visible=self._write.report_args),
            fill(self._write.preview, self._args, visible=()),
        )

    def _policy(self, policy: Policy) -> tuple[bool, Outcome, str, str]:
        value = self._args.get(policy.argument)
        values = f"{policy.argument} is {shown(value)}"
        if (amount := number(value)) is None:
            return False, "hold", f"{policy.text} needs a number", values
        if policy.accepts(amount):
            return True, "allow", policy.text, values
        return False, "hold", f"{policy.text} is not met", values

    def _check(self, lookup: Lookup, retry: Retry) -> tuple[bool | None, Outcome, str, str]:
        name, on_fail = lookup.check.source, lookup.check.on_fail
        values = f"looked up {shown(lookup.value)}"
        if (source := self._sources.get(name)) is None:
            self.health[name] = SourceHealth(
                name=name, status="failed", message="Not declared under `sources`"
            )
            return False, "block", f"source {name!r} is not declared", values
        try:
            rows = self._ask(source, lookup, retry.attempts)
            failure, found = self._first_failure(lookup, rows)
        except SourceError as error:
            detail = f"source {name!r} gave no answer ({error})"
            if retry.on_error == "allow" and not error.outage:
                return False, on_fail, f"{detail}, which may be no outage", values
            return None, retry.on_error, f"{detail}; on_error={retry.on_error}", values
        except (Unbindable, ValueError, ArithmeticError, RecursionError):
            self.health.setdefault(
                name, SourceHealth(name=name, status="healthy", message="No error from the source")
            )
            return False, on_fail, f"a value is out of range, or cannot be sent to {name}", values
        if not failure:
            return True, "allow", f"confirmed by {name}", values
        return False, on_fail, failure, values if source.confidential or not found else f"{values}; {found}"

    def _ask(self, source: Source, lookup: Lookup, retries: int) -> Rows:
        name = lookup.check.source
        while True:
            try:
                rows = source.rows(lookup)
            except SourceError as error:
                self.health[name] = SourceHealth(name=name, status="failed", message=f"No answer ({error})")
                if (retries := retries - 1) < 0:
                    raise
            else:
                if name not in self.health:
                    self.health[name] = SourceHealth(name=name, status="healthy", message="Answered")
                return rows

    def _first_failure(self, lookup: Lookup, rows: Rows) -> tuple[str, str]:
        """Why the rows fail the check, and what was found instead; both empty if they pass."""
        check = lookup.check
        if check.expect == "absent":
            return f"must be absent from {check.source}" if rows.total else "", ""
        for condition in check.conditions:
            if condition.rows:
                if not condition.accepts_count(rows.total):
                    return f"{condition.text} is not met in {check.source}, which has {rows.total}", ""
            elif not rows.total:
                return f"not found in {check.source}", ""
            elif not condition.accepts_row(rows.first, lookup.args, lookup.context, self._now):
                if condition.column not in rows.first:
                    return f"{condition.text} is not met: the row in {check.source} has no such column", ""
                found = f"{condition.column} is {shown(rows.first[condition.column])}"
                return f"{condition.text} is not met in {check.source}", found
        return "" if rows.total or check.conditions else f"not found in {check.source}", ""
