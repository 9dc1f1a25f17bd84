"""Who is calling, and one call of theirs once its tool is chosen and its arguments are valid."""

import hashlib
import json
import re
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError
from pydantic_core import to_jsonable_python

from canarium.actions.descriptors import HostActionDescriptor
from canarium.config.document import Config
from canarium.config.settings import ToolSettings
from canarium.errors import ConfigError, InvalidArguments, did_you_mean
from canarium.evidence.action_tables import IntentRow
from canarium.evidence.audit import Audit
from canarium.evidence.intents import POLICY, IntentStatus
from canarium.guard.marks import Mark, Unmarked
from canarium.guard.screening import Request, Screened
from canarium.guard.taint import Taint

MAX_PAYLOAD_BYTES = 16 * 1024 * 1024
REQUEST_ID = re.compile(r"[A-Za-z0-9_.:-]{1,100}")


@dataclass(frozen=True, kw_only=True)
class Caller:
    """On whose behalf a call is made. Keep one for as long as the caller's taint should last."""

    profiles: tuple[str, ...]
    preapproved: frozenset[str] = frozenset()
    """The descriptors that the operator approved in advance, by selecting a scenario."""
    tag: str | None = None
    """The tag of the canary run that is calling."""
    workspace: str = ""
    stand_ins: Mapping[str, str] = field(default_factory=dict, hash=False)
    """For a tool that a descriptor is tied to, the one that this caller's target uses in its place."""
    workspace_context: Mapping[str, object] = field(default_factory=dict, hash=False, repr=False)
    host_context: Mapping[str, object] = field(default_factory=dict, hash=False, repr=False)
    """What the program that runs the agent knows for itself, such as whom it is serving."""
    audit: Callable[[Audit], None] | None = field(default=None, compare=False)
    """Takes each call's audit row, to store it with a commit of its own."""
    taint: set[Taint] = field(default_factory=set, compare=False)

    @classmethod
    def in_workspace(cls, config: Config, name: str, host_context: Mapping[str, object] = {}) -> Self:
        if not name or name not in config.workspaces:
            advice = did_you_mean(name, config.workspaces) or " Add it."
            message = f'there is no [workspaces."{name}"] table.{advice}'
            raise ConfigError(config.problem("workspaces", message=message))
        workspace = config.workspaces[name]
        for field_name in ("workspace", "caller", "tool"):
            message = f"Canarium sets the context's {field_name!r} itself; give the field another name."
            if field_name in workspace.context:
                raise ConfigError(config.problem("workspaces", name, "context", message=message))
            if field_name in host_context:
                raise ConfigError(message)
        return cls(
            profiles=workspace.profiles,
            workspace=name,
            workspace_context=workspace.context,
            host_context=host_context,
        )

    @property
    def context_key(self) -> str:
        """Tells the calls that a workspace makes for one customer, say, from those for another."""
        return _digest(self.host_context) if self.host_context else ""

    def context(self, tool: str | None) -> dict[str, object]:
        """What a rule file's `ctx` can name."""
        own = {"workspace": self.workspace, "caller": "canary" if self.tag else "agent", "tool": tool}
        return {**self.workspace_context, **self.host_context, **own}


def context_of(binding: str) -> str:
    """The `context_key` of the caller whose call has this binding."""
    return binding.partition(" for ")[2]


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=_spelt).encode()).hexdigest()


def _spelt(value: object) -> object:
    return sorted(map(str, value)) if isinstance(value, set | frozenset) else str(value)


@dataclass(frozen=True)
class Proposal:
    caller: Caller
    descriptor: HostActionDescriptor
    tool: str | None
    settings: ToolSettings | None
    given: Mapping[str, object] = field(repr=False)

    @cached_property
    def arguments(self) -> BaseModel:
        try:
            return self.descriptor.arguments.model_validate(self.given)
        except ValidationError as error:
            raise InvalidArguments(detail=str(error)) from None

    @cached_property
    def payload(self) -> str:
        """The arguments as given, in canonical JSON."""
        try:
            text = json.dumps(to_jsonable_python(dict(self.given)), sort_keys=True, ensure_ascii=False)
            size = len(text.encode())
        except (ValueError, TypeError, RecursionError):
            raise InvalidArguments("The arguments are not JSON, or are nested too deeply.") from None
        if size > MAX_PAYLOAD_BYTES:
            raise InvalidArguments("The arguments are larger than 16 MiB.")
        return text

    @cached_property
    def binding(self) -> str:
        """What an approval is for. The tool's address counts; its secrets and trust properties may change."""
        trust = set(ToolSettings.model_fields)
        table = self.settings.model_dump(mode="json", exclude=trust) if self.settings else None
        bound = [self.caller.workspace, self.descriptor.id, self.tool, table, self.recipient, self.payload]
        return " for ".join(filter(None, [_digest(bound), self.caller.context_key]))

    @property
    def recipient(self) -> str | None:
        return self.descriptor.intent.recipient(self.arguments) if self.descriptor.intent else None

    @property
    def _unmarked(self) -> Unmarked:
        descriptor = self.descriptor
        if descriptor.id in self.caller.preapproved:
            return Unmarked.TRUSTED
        # Beside a file to write, or a recipient, text is what is written there: it may well mention a path.
        is_content = descriptor.intent or Mark.WRITE_PATH in descriptor.marks.values()
        return Unmarked.CONTENT if is_content else Unmarked.UNKNOWN

    def request(self, left_in: Sequence[Path]) -> Request:
        folder = self.descriptor.folder
        return Request(
            operation=self.descriptor.operation(self.settings),
            profiles=self.caller.profiles,
            context=self.caller.context(self.tool),
            arguments=self.arguments,
            marks=self.descriptor.marks,
            unmarked=self._unmarked,
            folders=folder(self.arguments) if callable(folder) else [folder],
            left_in=left_in,
        )

    def draft(self, request_id: str | None, screened: Screened, now: datetime, expiry: float) -> IntentRow:
        descriptor, held = self.descriptor, bool(screened.holds)
        intent_id = f"act{secrets.token_hex(8)}"
        unheld = "standing_approval" if descriptor.id in self.caller.preapproved else "allow"
        return IntentRow(
            id=intent_id,
            request_id=request_id or intent_id,
            workspace=self.caller.workspace,
            tag=self.caller.tag,
            action_id=descriptor.id,
            tool_name=descriptor.tool_name,
            tool=self.tool,
            provider=descriptor.intent.provider if descriptor.intent else None,
            recipient=self.recipient,
            summary=descriptor.summary,
            payload=self.payload,
            preview=screened.preview,
            binding=self.binding,
            policy_decision="needs_human" if held else unheld,
            reasons=screened.holds,
            status=IntentStatus.AWAITING_APPROVAL if held else IntentStatus.APPROVED,
            approver=None if held else POLICY,
            approved_at=None if held else now,
            expires_at=now + timedelta(seconds=(descriptor.approval_expiry or expiry) if held else 3600),
            created_at=now,
            updated_at=now,
        )
