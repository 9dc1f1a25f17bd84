"""An agent's connection to one workspace. Nothing here can approve a call."""

import threading
import time
import weakref
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from canarium.actions.descriptors import Access, HostActionDescriptor, Interface
from canarium.actions.dispatch import Answer, Dispatcher
from canarium.actions.interfaces import Interfaces
from canarium.actions.proposals import Caller
from canarium.actions.servers import Servers
from canarium.actions.session import Session
from canarium.actions.tools.mcp import ToolAnswer
from canarium.alerts.delivery import deliver_notices
from canarium.alerts.destinations import destinations
from canarium.clients.deadline import Deadline
from canarium.config.document import Config, config_path, load_config
from canarium.config.references import References
from canarium.errors import (
    AlreadyUsed,
    ApprovalRequired,
    ConfigError,
    DeniedByPolicy,
    Effect,
    InvalidArguments,
    TimedOut,
    ToolError,
)
from canarium.evidence.intents import IN_FLIGHT, UNUSED, IntentStatus, recover_intents
from canarium.evidence.store import Clock, utc_now
from canarium.guard.masking import mask_fully, mask_within
from canarium.guard.taint import Taint
from canarium.runner.assembly import Assembly
from canarium.runner.failures import as_failure
from canarium.runner.progress import Progress

POLL_SECONDS = 0.5

_TIMED_OUT = "The service did not answer in time. The operator can raise `call_timeout` in [guard]."


@dataclass(frozen=True, kw_only=True)
class ActionResult:
    """What became of a call. Only the status `confirmed` means that it happened."""

    status: IntentStatus
    id: str | None = None
    """Of a held or recorded call, for `Agent.outcome`."""
    result: Any = None
    """What the handler returned, or a mapped tool's own error. It is given once, and never stored."""
    receipt: str | None = None
    error_class: str | None = None
    hint: str | None = None
    reasons: tuple[str, ...] = ()
    expires_at: datetime | None = None

    @property
    def is_pending(self) -> bool:
        return self.status in (*UNUSED, *IN_FLIGHT)


@dataclass(frozen=True)
class Offer:
    descriptor: HostActionDescriptor
    tools: tuple[str, ...]
    interface: Interface


class Agent:
    """Calls a workspace's actions through the guard. Its taint and its MCP sessions last as long as it does.

    It reads the config afresh for each call, and can be shared between threads. `context` is what the
    host knows for itself, such as `{"customer_id": "c-1"}`, for the rule file to check arguments against.
    """

    def __init__(
        self,
        workspace: str,
        config: str | Path | None = None,
        *,
        context: Mapping[str, object] | None = None,
        plugins: Mapping[str, object] = {},
        clock: Clock = utc_now,
    ) -> None:
        self.workspace = workspace
        self._path, self._plugins, self._clock = config_path(config), plugins, clock
        self._context = dict(context or {})
        self._taint: set[Taint] = set()
        self._servers = Servers()
        weakref.finalize(self, self._servers.close)  # For a host that never closes it.
        self._interfaces = Interfaces(self._servers)
        self._lock = threading.Lock()
        self._courier = ThreadPoolExecutor(1, "canarium-notices")
        self._delivery: Future[int] | None = None
        self._version, self._assembly = self._load()
        recover_intents(self._assembly.store)
        self._deliver()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._servers.close()
        self._courier.shutdown()
        self._assembly.store.close()

    def offers(self) -> list[Offer]:
        """The actions that the workspace enables and does not deny."""
        dispatcher = self._current().dispatcher
        usable = dispatcher.usable(self.workspace)
        interfaces = self._interfaces.of(dispatcher, usable)
        return [Offer(each, tools, interfaces[each.id]) for each, tools in usable]

    def descriptor(self, action: str) -> HostActionDescriptor | None:
        """By its ID or its tool name."""
        return _named(self._assembly.catalog.descriptors, action)

    def call(
        self,
        action: str,
        arguments: Mapping[str, object] = {},
        *,
        tool: str | None = None,
        request_id: str | None = None,
    ) -> ActionResult:
        """Call an action by its ID or its tool name. Under one `request_id` a write happens at most once."""

        def submit(dispatcher: Dispatcher, caller: Caller, session: Session) -> Answer:
            # By the config as it is now, since an edit may have added the name, or given it to another action.
            named = _named(dispatcher.catalog.descriptors, action)
            action_id = named.id if named else action
            return dispatcher.submit(caller, session, action_id, arguments, tool=tool, request_id=request_id)

        answer, known = self._ask(submit), self.descriptor(action)
        result = _result(answer, writes=bool(known and known.access == Access.WRITE))
        if known and isinstance(answer.error, InvalidArguments):
            return replace(result, reasons=_misfits(known, arguments))
        return result

    def outcome(self, action_id: str, *, wait: float = 0) -> ActionResult:
        """Where a held call stands, after up to `wait` seconds. An approved call is made now, if it has not been."""
        patience = Deadline(wait)
        while True:
            answer = self._ask(
                lambda dispatcher, caller, session: dispatcher.resume(caller, session, action_id)
            )
            if not (result := _result(answer, writes=False)).is_pending or patience.left <= 0:
                return result
            time.sleep(POLL_SECONDS)

    def _ask(self, question: Callable[[Dispatcher, Caller, Session], Answer]) -> Answer:
        assembly = self._assembly
        try:
            # If this fails, the policy of an older config is not used in its place.
            assembly = self._current()
            caller = Caller.in_workspace(assembly.config, self.workspace, self._context)
            caller = replace(caller, taint=self._taint)
            with Session(Deadline(assembly.config.guard.call_timeout), self._servers) as session:
                answer = question(assembly.dispatcher, caller, session)
        except Exception as error:
            failure = as_failure(error, assembly, "", Progress())
            failure.effect = Effect.NONE if isinstance(error, ConfigError) else Effect.UNKNOWN
            return Answer(error=failure)
        result = answer.error.result if isinstance(answer.error, ToolError) else answer.result
        if isinstance(result, ToolAnswer) and result["is_error"]:
            masked = mask_within(result, partial(mask_fully, secrets=assembly.secrets))
            answer = replace(answer, result=ToolAnswer(masked))
        if answer.error:
            failure = as_failure(answer.error, assembly, "", Progress())
            hint = _TIMED_OUT if failure.hint == TimedOut.hint else failure.hint
            failure.hint = " ".join([hint, *session.remarks])
        if answer.intent and (answer.error or answer.intent.status is IntentStatus.OUTCOME_UNKNOWN):
            self._deliver()
        return answer

    def _current(self) -> Assembly:
        with self._lock:
            if _version(self._assembly.config) != self._version:
                older = self._assembly
                self._version, self._assembly = self._load()
                older.store.close()
                config = self._assembly.config
                self._servers.keep_only(config.enabled_tools(*config.workspaces[self.workspace].profiles))
            return self._assembly

    def _load(self) -> tuple[object, Assembly]:
        # Each file is read before it is parsed, so an edit made meanwhile shows as a change on the next call.
        text = _content(self._path)
        config = load_config(self._path)
        version = text, config.filled, _content(config.guard.rule_file)
        Caller.in_workspace(config, self.workspace, self._context)
        destinations(config)
        assembly = Assembly(config, plugins=self._plugins, clock=self._clock, for_agents=True)
        assembly.guard.check()
        return version, assembly

    def _deliver(self) -> None:
        """Send notices without making the call wait. Whatever fails stays in the outbox for a sweep."""
        with self._lock:
            if self._delivery is None or self._delivery.running() or self._delivery.done():
                self._delivery = self._courier.submit(
                    deliver_notices, self._assembly.config, self._assembly.store
                )


def _named(descriptors: Mapping[str, HostActionDescriptor], action: str) -> HostActionDescriptor | None:
    return descriptors.get(action) or next((d for d in descriptors.values() if d.tool_name == action), None)


def _version(config: Config) -> object:
    """All that this config was made from, as it is now. Reading it costs far less than parsing it."""
    has_references = config.references.values or config.references.unresolved
    filled = References(config.path).fill(config.written) if has_references else config.filled
    return _content(config.path), filled, _content(config.guard.rule_file)


def _content(file: Path | None) -> bytes | None:
    with suppress(OSError):  # Loading the file will say what is wrong.
        return file.read_bytes() if file else None
    return None


def _result(answer: Answer, *, writes: bool) -> ActionResult:
    error, intent = answer.error, answer.intent
    cause = (error.error_class, error.hint) if error else (None, None)
    if intent is None:
        status = IntentStatus.CONFIRMED if error is None else IntentStatus.FAILED
        if isinstance(error, DeniedByPolicy | AlreadyUsed):
            status = IntentStatus.DENIED
        elif writes and error and error.effect is Effect.UNKNOWN:
            status = IntentStatus.OUTCOME_UNKNOWN
        return ActionResult(status=status, result=answer.result, error_class=cause[0], hint=cause[1])
    if isinstance(error, ApprovalRequired):
        cause = (None, None)
    elif error is None and intent.error:
        error_class, _, hint = intent.error.partition(": ")
        cause = (error_class, hint)
    unused = intent.status in UNUSED
    return ActionResult(
        status=intent.status,
        id=intent.id,
        result=answer.result,
        receipt=intent.provider_receipt,
        error_class=cause[0],
        hint=cause[1],
        reasons=tuple(intent.reasons) if unused else (),
        expires_at=intent.expires_at if unused else None,
    )


def _misfits(descriptor: HostActionDescriptor, arguments: Mapping[str, object]) -> tuple[str, ...]:
    """What is wrong with the caller's own arguments. An error's `detail` will not do: it may be a provider's."""
    try:
        descriptor.arguments.model_validate(arguments)
    except ValidationError as invalid:
        errors = invalid.errors()[:20]
        return tuple(f"{'.'.join(map(str, each['loc'])) or 'arguments'}: {each['msg']}" for each in errors)
    return ()
