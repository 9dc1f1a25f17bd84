"""The one path by which any action is called, by a canary or by an agent."""

import json
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel

from canarium.actions.descriptors import Access, HostActionDescriptor
from canarium.actions.intents import describe, perform_once
from canarium.actions.permission import Permission, permission_of
from canarium.actions.proposals import REQUEST_ID, Caller, Proposal, context_of
from canarium.actions.registry import Registry
from canarium.actions.session import Call, Session
from canarium.actions.toolbox import Toolbox
from canarium.actions.tools.mcp import ToolAnswer
from canarium.config.document import Config
from canarium.errors import (
    ActionError,
    AlreadyUsed,
    ApprovalRequired,
    DeniedByPolicy,
    InternalError,
    InvalidArguments,
    ToolError,
)
from canarium.evidence.action_tables import IntentRow
from canarium.evidence.audit import Audit, record_call
from canarium.evidence.intents import (
    POLICY,
    UNUSED,
    IntentRecord,
    IntentStatus,
    is_under_way,
    move,
    recover_intents,
)
from canarium.evidence.store import Store
from canarium.guard.approvals import Approvals
from canarium.guard.policy import SecurityPolicy
from canarium.guard.screening import Guard

AroundWrite = Callable[[HostActionDescriptor], AbstractContextManager[object]]

_AUDITED_AS = {
    ApprovalRequired: "held",
    DeniedByPolicy: "denied",
    AlreadyUsed: "denied",
    InvalidArguments: "invalid",
}
_OTHER_CALL = "The request ID belongs to a call with another action, tool or payload."
_OWN_SECRET = (
    "The arguments hold one of Canarium's configured secrets. This call would have to be stored, "
    "so it is refused. Leave the secret out."
)
_MAY_BLOCK = (
    "The rule file could block one of the scenario's reads or its cleanup, so nothing was written. "
    "Make that rule hold instead of block, or give the canaries a config of their own."
)


@dataclass(frozen=True)
class Answer:
    result: object = None
    error: ActionError | None = None
    intent: IntentRecord | None = None
    """Where the call stands, if it was held or recorded."""


@dataclass(frozen=True)
class Dispatcher:
    config: Config
    catalog: Registry
    tools: Toolbox
    store: Store
    guard: Guard

    @property
    def approvals(self) -> Approvals:
        return Approvals(self.store)

    def permission(self, descriptor: HostActionDescriptor, workspace: str) -> Permission:
        """How the policy would treat a call from the workspace. It changes nothing, and grants nothing."""
        return permission_of(self.config, self.tools, descriptor, workspace)

    def usable(self, workspace: str) -> list[tuple[HostActionDescriptor, tuple[str, ...]]]:
        """The actions that the workspace enables and does not deny, each with the tools that serve it."""
        named = (each for each in self.catalog.descriptors.values() if each.tool_name)
        permissions = ((each, self.permission(each, workspace)) for each in named)
        return [(each, it.tools) for each, it in permissions if it.enabled and not it.denied]

    def authorize(self, caller: Caller, descriptor_id: str, tool: str | None = None) -> None:
        """Raise if this call would be denied whatever its arguments, or could be when it is too late."""
        proposal = self._propose(caller, descriptor_id, {}, tool)
        descriptor = proposal.descriptor
        operation = descriptor.operation(proposal.settings)
        if denial := SecurityPolicy(self.config, caller.profiles).denial(operation):
            raise DeniedByPolicy(denial)
        # A creation that is blocked leaves nothing behind. Any other call may be one that cleanup needs.
        creates = descriptor.access == Access.WRITE and descriptor.creates
        if not creates and self.guard.may_block(operation, caller.context(proposal.tool)):
            raise DeniedByPolicy(_MAY_BLOCK)

    def call(
        self,
        caller: Caller,
        session: Session,
        descriptor_id: str,
        arguments: Mapping[str, object],
        *,
        tool: str | None = None,
        around_write: AroundWrite = nullcontext,
    ) -> object:
        """Perform one action and return its result, or raise. A held call raises `ApprovalRequired`."""
        answer = self.submit(caller, session, descriptor_id, arguments, tool=tool, around_write=around_write)
        if answer.error:
            raise answer.error
        return answer.result

    def submit(
        self,
        caller: Caller,
        session: Session,
        descriptor_id: str,
        arguments: Mapping[str, object],
        *,
        tool: str | None = None,
        request_id: str | None = None,
        around_write: AroundWrite = nullcontext,
    ) -> Answer:
        """Validate, screen, hold or perform, and audit one call.

        `request_id` is a key of the caller's, under which a call happens at most once, or a held call's ID.
        `around_write` is entered once nothing stands in a write's way.
        """
        known_id = descriptor_id if descriptor_id in self.catalog.descriptors else None
        try:
            with self._audited(caller, known_id) as audit:
                earlier = self._earlier(caller, request_id)
                with self._spending(earlier):
                    proposal = self._propose(caller, descriptor_id, arguments, tool)
                    audit.tool = proposal.tool
                    if earlier and earlier.binding != proposal.binding:
                        raise DeniedByPolicy(_OTHER_CALL)
                try:
                    result = self._dispatch(proposal, session, request_id, earlier, around_write, audit)
                except AlreadyUsed:
                    # A call beside this one may have taken the key. Told "denied", the caller would send again.
                    if first := self._earlier(caller, request_id):
                        audit.intent_id = first.id if first.binding == proposal.binding else None
                    raise
            answer = Answer(result)
        except ActionError as error:
            answer = Answer(error=error)
        intent = self.approvals.find(caller.workspace, audit.intent_id) if audit.intent_id else None
        return replace(answer, intent=IntentRecord.model_validate(intent) if intent else None)

    def resume(self, caller: Caller, session: Session, request_id: str) -> Answer:
        """Make a held call if it is approved, under today's policy. Otherwise only say where it stands."""
        if not (row := self._earlier(caller, request_id)):
            raise InvalidArguments("The workspace has no call with this ID.")
        answer = Answer()
        if is_under_way(row):
            recover_intents(self.store)
        elif row.status == IntentStatus.APPROVED and row.payload:
            arguments = json.loads(row.payload)
            answer = self.submit(caller, session, row.action_id, arguments, tool=row.tool, request_id=row.id)
        # Losing the race to make it is no failure: the record says how the winner is doing.
        error = None if isinstance(answer.error, AlreadyUsed) else answer.error
        return Answer(answer.result, error, IntentRecord.model_validate(self.approvals.get(row.id)))

    def _dispatch(
        self,
        proposal: Proposal,
        session: Session,
        request_id: str | None,
        row: IntentRow | None,
        around_write: AroundWrite,
        audit: Audit,
    ) -> object:
        caller, descriptor = proposal.caller, proposal.descriptor
        writes, preapproved = descriptor.access == Access.WRITE, descriptor.id in caller.preapproved
        if row:
            audit.intent_id = row.id
            # The policy approves a call only for the process that asked, and only as things stood then.
            if row.status not in UNUSED or row.approver == POLICY:
                raise AlreadyUsed(f"This call is {row.status}, and is not made again.")
        trail = session.servers.trail(proposal.tool) if session.servers and proposal.tool else None
        with self._spending(row):
            _ = preapproved or proposal.payload  # Its limits come before any check that reads it whole.
            decided = preapproved or row is not None
            request = proposal.request(trail.folders() if trail else ())
            screened = self.guard.screen(request, caller.taint, session.deadline, approved=decided)
        audit.reasons = screened.holds

        is_new = False
        if not row and (screened.holds or descriptor.intent or (writes and request_id)):
            if not preapproved and self.guard.gateway.contains_own_secret(
                [request_id, json.loads(proposal.payload)]
            ):
                raise DeniedByPolicy(_OWN_SECRET)
            row = proposal.draft(request_id, screened, self.store.now(), self.config.guard.approval_expiry)
            row, is_new = (self.approvals.hold(row), False) if screened.holds else (row, True)
            audit.intent_id = row.id
        if row and row.status != IntentStatus.APPROVED:
            raise ApprovalRequired

        session.deadline.remaining()
        # Before the handler runs, so that a call made beside this one cannot use its result untainted.
        caller.taint.update(screened.taint)
        if trail:
            self.guard.follow(request, trail)
        call = Call(session, proposal.tool, proposal.settings, self.config.state_dir, row.id if row else None)

        def send() -> object:
            return _handle(descriptor, call, proposal.arguments)

        def shown(reply: Any, *, is_error: bool = False) -> Any:
            if preapproved:
                return reply
            from canarium.guard.reply_screening import screen_reply

            try:
                caller.taint.update(screen_reply(self.guard, request, screened.taint, trail, reply))
            except DeniedByPolicy as refusal:
                if not writes:
                    raise
                # The write has been made. Told "denied", the caller would make it again.
                audit.reasons = [refusal.hint]
                return ToolAnswer(text=refusal.hint, structured=None, is_error=is_error)
            return reply

        with around_write(descriptor) if writes else nullcontext():
            try:
                return shown(
                    perform_once(self.store, row, descriptor, send, is_new=is_new) if row else send()
                )
            except ToolError as error:
                error.result = shown(error.result, is_error=True)
                raise

    def _propose(
        self, caller: Caller, descriptor_id: str, arguments: Mapping[str, object], tool: str | None
    ) -> Proposal:
        if not (descriptor := self.catalog.descriptors.get(descriptor_id)):
            raise InvalidArguments("There is no such action.", detail=descriptor_id)
        descriptor = descriptor.using(caller.stand_ins)
        for_agent = descriptor.id not in caller.preapproved
        if for_agent and caller.workspace and not descriptor.tool_name:
            raise DeniedByPolicy("Only scenarios can call this action.")
        if (
            for_agent
            and not (tool or descriptor.tool)
            and len(usable := self.permission(descriptor, caller.workspace).tools) == 1
        ):
            tool = usable[0]  # Any others are denied, so the agent was never offered a choice.
        tool = self.tools.choose(descriptor, caller.profiles, tool, for_agent=for_agent)
        return Proposal(caller, descriptor, tool, self.tools[tool] if tool else None, arguments)

    def _earlier(self, caller: Caller, request_id: str | None) -> IntentRow | None:
        if request_id is None:
            return None
        if not (isinstance(request_id, str) and REQUEST_ID.fullmatch(request_id)):
            raise InvalidArguments("A request ID is 1 to 100 ASCII letters, digits and the signs _ . : -")
        row = self.approvals.find(caller.workspace, request_id)
        if row and context_of(row.binding) != caller.context_key:
            raise DeniedByPolicy("This ID belongs to a call that was made with another context.")
        return row

    @contextmanager
    def _spending(self, row: IntentRow | None) -> Iterator[None]:
        """A refusal in this block uses the approval up, so that nobody can try variations against it."""
        try:
            yield
        except (DeniedByPolicy, InvalidArguments) as error:
            if row:
                move(self.store, row, UNUSED, IntentStatus.DENIED, error=describe(error))
            raise

    @contextmanager
    def _audited(self, caller: Caller, action_id: str | None) -> Iterator[Audit]:
        audit = Audit(
            at=self.store.now(),
            workspace=caller.workspace,
            tag=caller.tag,
            action_id=action_id,
            outcome="done",
        )
        try:
            yield audit
        except BaseException as error:
            audit.error_class = type(error).__name__
            audit.outcome = next((word for k, word in _AUDITED_AS.items() if isinstance(error, k)), "failed")
            if isinstance(error, DeniedByPolicy | AlreadyUsed):
                audit.reasons = [error.hint]
            raise
        finally:
            if caller.audit:
                caller.audit(audit)
            else:
                record_call(self.store, audit)


def _handle(descriptor: HostActionDescriptor, call: Call, arguments: BaseModel) -> object:
    try:
        with call.session.sockets.until(call.deadline):
            return descriptor.handler(call, arguments)
    except ActionError:
        raise
    except Exception:
        # A library's exception may quote a URL or a reply, so it goes no further than `detail`.
        raise InternalError(detail=traceback.format_exc()) from None
