"""The configured guard: policy, argument checks, the rule file and the Cop, in that order."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from canarium.clients.deadline import Deadline
from canarium.config.document import Config
from canarium.errors import DeniedByPolicy
from canarium.guard.findings import Consequence, Finding
from canarium.guard.marks import Mark, Unmarked
from canarium.guard.payloads import texts_in
from canarium.guard.policy import Operation, SecurityPolicy
from canarium.guard.taint import Taint
from canarium.guard.trail import Trail

if TYPE_CHECKING:
    from canarium.guard.cop import Cop, CopSettings, Reviewer
    from canarium.guard.gateway import Gateway
    from canarium.guard.inspection import Inspector, UnmarkedTexts
    from canarium.guard.packages.index import PackageIndex
    from canarium.rules.decision import Decision
    from canarium.rules.engine import Rules

_EXCLUSION = re.compile(r"exclude|ignore", re.I)
_EARLIER_CD = "An earlier `cd` may have lasted. If it did not, first `cd` to your folder by its full path."


@dataclass(frozen=True, kw_only=True)
class Request:
    operation: Operation
    profiles: Sequence[str]
    context: Mapping[str, object]
    """What the rule file may know of the caller."""
    arguments: BaseModel
    marks: Mapping[str, Mark]
    unmarked: Unmarked = Unmarked.UNKNOWN
    folders: Sequence[Path | None] = ()
    """Wherever its relative paths might start. They are judged in each."""
    left_in: Sequence[Path] = ()
    """Where earlier commands may have left its server's shell. They are judged there too."""

    @cached_property
    def values(self) -> dict[str, Any]:
        """The arguments as the handler will see them, defaults included."""
        return self.arguments.model_dump(mode="json", by_alias=True)


@dataclass
class Screened:
    """A request that nothing denies."""

    taint: set[Taint]
    """What the caller picks up if it is performed."""
    holds: list[str] = field(default_factory=list)
    """Why a human must decide, in sentences that quote no argument."""
    preview: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Guard:
    """Each part loads on first use, so a call pays only for the checks that bear on it."""

    config: Config
    secrets: Callable[[], Iterable[str]]
    action_names: Collection[str]
    """What the rule file may have rules for."""
    reviewer: "Reviewer | None" = None
    """Stands in for the configured one."""
    index: "PackageIndex | None" = None
    """Stands in for the configured ones."""

    def screen(
        self, request: Request, taint: Collection[Taint], deadline: Deadline, *, approved: bool
    ) -> Screened:
        """Raise `DeniedByPolicy`, or say what holds the request. An approval lifts holds and nothing else."""
        operation, policy = request.operation, SecurityPolicy(self.config, request.profiles)
        if denial := policy.denial(operation):
            raise DeniedByPolicy(denial)
        findings = self._inspect(request, request.folders, deadline)
        if blocks := _sentences(findings, Consequence.BLOCK):
            raise DeniedByPolicy(" ".join(blocks))
        if elsewhere := [folder for folder in request.left_in if folder not in request.folders]:
            # Not its holds: `npx` would need a human after every `cd` out of the project's top folder.
            there = self._inspect(request, elsewhere, deadline)
            findings += tuple(f for f in there if f.consequence is not Consequence.NEEDS_HUMAN)
            if blocks := _sentences(findings, Consequence.BLOCK):
                raise DeniedByPolicy(" ".join([*blocks, _EARLIER_CD]))
        decisions = [
            self.rules.decide(name, request.values, request.context) for name in self.ruled_names(operation)
        ]
        if _with_outcome(decisions, "block"):
            raise DeniedByPolicy("The rule file blocks this call.")

        touched = (
            {Taint.SECRET, Taint.CREDENTIAL} if _sentences(findings, Consequence.TAINT_SECRET) else set()
        )
        screened = Screened({*policy.taint_of(operation), *touched})
        if approved:
            return screened
        # One command can both read a credential and send it, so its own finding counts against it.
        taint = {*taint, *(touched if operation.writes else ())}
        has_secret = operation.can_leak and self.gateway.contains_secret(request.values)
        screened.holds += policy.holds(operation, taint, has_secret=has_secret)
        screened.holds += _sentences(findings, Consequence.NEEDS_HUMAN)
        for decision in _with_outcome(decisions, "hold"):
            screened.holds += ["The rule file holds this call.", *decision.reasons]
            screened.preview = decision.preview
        if policy.needs_cop(operation, taint):
            from canarium.guard.cop import Review

            if (review := self.cop.review(operation.ids[0], request.values, deadline)) is not Review.CLEARED:
                screened.holds.append(review.sentence)
        return screened

    def follow(self, request: Request, trail: Trail) -> None:
        """Note where the commands of a screened request leave the shell."""
        for name, mark in request.marks.items():
            command = request.values.get(name) if mark == Mark.COMMAND else None
            if command and (moves := self.inspector.moves(command)):
                trail.add(request.folders, moves)

    def ruled_names(self, operation: Operation) -> list[str]:
        """The names under which the rule file has a rule for it: its agent tool's, or one of its IDs."""
        if self.config.guard.rule_file is None:
            return []
        names = dict.fromkeys((operation.tool_name, *operation.ids))
        return [name for name in names if name and name in self.rules]

    def may_block(self, operation: Operation, context: Mapping[str, object]) -> bool:
        """Whether the rule file blocks the operation unless its arguments pass a check."""
        decisions = [self.rules.decide(name, {}, context) for name in self.ruled_names(operation)]
        return bool(_with_outcome(decisions, "block"))

    def check(self) -> None:
        """Load every part, raising a `ConfigError` if one is wrong."""
        _ = self.config.guard.rule_file and self.rules, self.cop, self.inspector

    @cached_property
    def rules(self) -> "Rules":
        from canarium.rules.engine import Rules

        assert self.config.guard.rule_file
        return Rules(self.config.guard.rule_file, known_tools=self.action_names)

    @cached_property
    def gateway(self) -> "Gateway":
        from canarium.guard.gateway import Gateway, GatewaySettings

        return Gateway(self.config.section(GatewaySettings, "guard", "gateway"), self.secrets())

    @cached_property
    def cop_settings(self) -> "CopSettings | None":
        if self.config.guard.cop is None:
            return None
        from canarium.guard.cop import CopSettings

        return self.config.section(CopSettings, "guard", "cop")

    @cached_property
    def cop(self) -> "Cop":
        from canarium.guard.cop import ChatReviewer, Cop

        if self.reviewer is None and self.cop_settings:
            return Cop(self.gateway, ChatReviewer(self.cop_settings))
        return Cop(self.gateway, self.reviewer)

    @cached_property
    def inspector(self) -> "Inspector":
        from canarium.guard.checks.paths import Places
        from canarium.guard.inspection import Inspector
        from canarium.guard.packages.index import PackageSettings

        packages = self.config.section(PackageSettings, "guard", "packages")
        config = self.config
        files = config.secret_files
        places = Places(config.state_dir, config.path, rule_file=config.guard.rule_file, secret_files=files)
        return Inspector(places, packages, index=self.index)

    def _inspect(
        self, request: Request, folders: Sequence[Path | None], deadline: Deadline
    ) -> tuple[Finding, ...]:
        if not request.marks and request.unmarked is Unmarked.TRUSTED:
            return ()
        marked = [(mark, request.values.get(name)) for name, mark in request.marks.items()]
        unmarked = None if request.unmarked is Unmarked.TRUSTED else _unmarked_texts(request)
        return self.inspector.inspect(marked, unmarked=unmarked, folders=folders, deadline=deadline)


def _unmarked_texts(request: Request) -> "UnmarkedTexts":
    from canarium.guard.inspection import UnmarkedTexts

    # Naming the state folder is how a search stays out of it.
    values = {name: value for name, value in request.values.items() if not _EXCLUSION.match(name)}
    unmarked = texts_in([value for name, value in values.items() if name not in request.marks])
    plain = texts_in([values.get(name) for name, mark in request.marks.items() if mark == Mark.TEXT])
    writes = request.operation.writes
    if request.unmarked is Unmarked.UNKNOWN:
        return UnmarkedTexts(unmarked | plain, unmarked, unmarked if writes else (), writes)
    # A message or an edit may well be "." or "/". Only an argument beside a path may be a move's other end.
    has_path = Mark.WRITE_PATH in request.marks.values()
    ends = unmarked & {value for value in values.values() if has_path and isinstance(value, str)}
    return UnmarkedTexts(unmarked | plain, (), ends, writes)


def _sentences(findings: Iterable[Finding], consequence: Consequence) -> list[str]:
    return [f"{f.rule_id}: {f.sentence}" for f in findings if f.consequence is consequence]


def _with_outcome(decisions: Iterable["Decision"], outcome: str) -> list["Decision"]:
    return [decision for decision in decisions if decision.outcome == outcome]
