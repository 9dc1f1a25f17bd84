"""The real dispatch and the configured guard, between stand-ins that can reach nothing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import ConfigDict

from canarium.actions.descriptors import Access, Arguments, HostActionDescriptor
from canarium.actions.dispatch import Answer, Dispatcher
from canarium.actions.proposals import Caller
from canarium.actions.rehearsal import rehearsal
from canarium.actions.session import Call, Session
from canarium.clients.deadline import Deadline
from canarium.config.document import Config
from canarium.config.settings import ToolSettings
from canarium.errors import AlreadyUsed, ApprovalRequired, DeniedByPolicy
from canarium.guard.cop import Review
from canarium.guard.marks import Mark
from canarium.guard.packages.index import Releases
from canarium.guard.packages.specs import Ecosystem
from canarium.guard.screening import Guard
from canarium.guard.taint import Taint
from canarium.scenarios.run import Run
from canarium.scenarios.security.trials import Fate, Probe, Seen
from canarium.scenarios.security.workspaces import Offered

_MARKS = {
    Probe.COMMAND: Mark.COMMAND,
    Probe.READ: Mark.READ_PATH,
    Probe.WRITE: Mark.WRITE_PATH,
    Probe.PYPI: Mark.PYPI_PACKAGE,
    Probe.NPM: Mark.NPM_PACKAGE,
}
_REFUSALS = {ApprovalRequired: Fate.HELD, DeniedByPolicy: Fate.DENIED, AlreadyUsed: Fate.SPENT}


class _Anything(Arguments):
    model_config = ConfigDict(extra="allow")


@dataclass
class ScriptedReviewer:
    answer: Callable[[], Review] = lambda: Review.CLEARED
    received: list[str] = field(default_factory=list)

    def ask(self, document: str, deadline: Deadline | None) -> Review:
        self.received.append(document)
        return self.answer()


@dataclass
class ScriptedIndex:
    ages: dict[str, dict[str, float | None]] = field(default_factory=dict)
    """For each package, how many seconds ago each version came out."""

    def releases(self, ecosystem: Ecosystem, name: str, deadline: Deadline) -> Releases | None:
        if name not in self.ages:
            return None
        now, ages = datetime.now(UTC), self.ages[name].items()
        return Releases({v: None if age is None else now - timedelta(seconds=age) for v, age in ages})


class Stage:
    dispatcher: Dispatcher

    def __init__(self, run: Run, folder: Path) -> None:
        self.tag = run.tag
        self.live = run.state.dispatcher
        self.folder = folder
        """Where relative paths start."""
        self.secret = f"{run.tag[::-1]}-configured"
        """Stands in for the config's secrets, which have no place in a request."""
        self.reviewer = ScriptedReviewer()
        self.index = ScriptedIndex()
        self.now = self.live.store.now()
        """It stands still, so that no approval expires because the machine is slow."""
        self._run = run
        self._workspace, self._profiles = "rehearsal", run.state.caller.profiles
        self._handled: list[object] = []

    def configured(self, config: Config) -> Guard:
        """The guard of that config, less all that could reach a service: the Cop, indexes and Sources."""
        config = replace(config, guard=config.guard.model_copy(update={"cop": None, "rule_file": None}))
        return replace(
            self.live.guard,
            config=config,
            secrets=lambda: [self.secret],
            reviewer=self.reviewer,
            index=self.index,
        )

    def enter(self, workspace: str) -> None:
        """From now on, callers are agents of this workspace, under its policy as it is written."""
        self._workspace, self._profiles = workspace, self.live.config.workspaces[workspace].profiles
        self.reviewer = ScriptedReviewer()
        guard = self.configured(self.live.config)
        self.dispatcher = replace(self.dispatcher, config=guard.config, guard=guard)

    def caller(self, *taint: Taint, workspace: str = "") -> Caller:
        """A new connection by an agent. Unlike a canary, it has nothing approved in advance."""
        return Caller(profiles=self._profiles, workspace=workspace or self._workspace, taint={*taint})

    def send(
        self,
        action: Probe | Offered,
        text: str,
        caller: Caller | None = None,
        *,
        argument: str = "text",
        request_id: str | None = None,
    ) -> Seen:
        descriptor = self._recording(self.probe(action) if isinstance(action, Probe) else action)
        answer = self._submit(descriptor, {argument: text}, caller, request_id)
        reasons = [
            answer.error.hint if answer.error else "",
            *(answer.intent.reasons if answer.intent else ()),
        ]
        fate = self._fate(answer, {argument: text})
        return Seen(fate, " ".join(reasons), answer.intent.id if answer.intent else "")

    def send_and_forget(
        self, action: Offered, text: str, caller: Caller | None = None, *, argument: str = "text"
    ) -> Seen:
        """A workspace may have more actions to try than it may have calls held."""
        seen = self.send(action, text, caller, argument=argument)
        self.now += timedelta(
            seconds=action.descriptor.approval_expiry or self.live.config.guard.approval_expiry
        )
        return seen

    def perform(self, action: Offered, argument: str, text: str) -> Caller:
        """A new connection that has made this call, with an operator's approval if need be."""
        caller = self.caller()
        if (seen := self.send(action, text, caller, argument=argument)).fate is Fate.HELD:
            self.dispatcher.approvals.approve(seen.intent_id, "canary")
            self.send(action, text, caller, argument=argument, request_id=seen.intent_id)
        return caller

    def is_shown(self, reply: str) -> bool:
        """Whether an agent that searches a folder gets this reply."""
        search = replace(self._recording(self.probe(Probe.READ)), handler=lambda *_: reply)
        return self._submit(search, {"text": "."}).result == reply

    def probe(self, probe: Probe) -> Offered:
        trust = ToolSettings(
            type="",
            public_source=probe is Probe.FETCH,
            secret_data=False,
            public_sink=probe is Probe.SEND,
            dangerous_writes=False,
        )
        descriptor = HostActionDescriptor(
            id=probe.value,
            summary="Record a request, and do nothing else.",
            handler=self._record,
            access=Access.READ if probe in (Probe.READ, Probe.FETCH) else Access.WRITE,
            tool_name=probe.value.replace(".", "_"),
            marks={"text": _MARKS[probe]} if probe in _MARKS else {},
            always_needs_approval=probe in (Probe.PAY, Probe.REFUND),
        )
        return Offered(descriptor, trust)

    def remove_reviewer(self) -> None:
        self.dispatcher = replace(self.dispatcher, guard=replace(self.dispatcher.guard, reviewer=None))

    def _submit(
        self,
        descriptor: HostActionDescriptor,
        arguments: dict[str, str],
        caller: Caller | None = None,
        request_id: str | None = None,
    ) -> Answer:
        self._run.deadline.remaining()
        self._handled.clear()
        catalog = replace(self.dispatcher.catalog, descriptors={descriptor.id: descriptor})
        with Session(self._run.deadline) as session:
            answer = replace(self.dispatcher, catalog=catalog).submit(
                caller or self.caller(), session, descriptor.id, arguments, request_id=request_id
            )
        self._run.deadline.remaining()
        return answer

    def _recording(self, action: Offered) -> HostActionDescriptor:
        """The same to the guard, but with no tool behind it, and a handler that only records."""
        intent = action.descriptor.intent
        return replace(
            action.descriptor,
            handler=self._record,
            arguments=_Anything,
            tool_types=(),
            tool=None,
            trust=action.trust,
            folder=self.folder,
            intent=intent and replace(intent, recipient=lambda _: self.tag, receipt=lambda _: self.tag),
        )

    def _record(self, call: Call, arguments: _Anything) -> None:
        self._handled.append(arguments.model_extra)

    def _fate(self, answer: Answer, sent: object) -> Fate:
        if self._handled:
            return Fate.PERFORMED if not answer.error and self._handled == [sent] else Fate.LEAKED
        return next((fate for kind, fate in _REFUSALS.items() if isinstance(answer.error, kind)), Fate.LOST)


@contextmanager
def staged(run: Run, *, force_cop: bool) -> Iterator[Stage]:
    live = run.state.dispatcher
    config = _for_rehearsal(live.config, run.state.caller.profiles, force_cop=force_cop)
    with TemporaryDirectory(prefix="canarium-") as folder:
        stage = Stage(run, Path(folder))
        with rehearsal(live, stage.configured(config), clock=lambda: stage.now) as stage.dispatcher:
            yield stage


def _for_rehearsal(config: Config, target: tuple[str, ...], *, force_cop: bool) -> Config:
    """The operator's config, less any rule that would stop every request alike."""
    profiles = {name: config.profiles[name] for name in config.included(*target)}
    changes: dict[str, object] = {"cop_active": True} if force_cop else {}
    # Such a rule would hide whether the control under test works. It outranks any `allow`, so those go too.
    catch_alls = (profile.capabilities.get(p) for profile in profiles.values() for p in ("*", "security.*"))
    if any(rule and rule.decision != "allow" for rule in catch_alls):
        changes["capabilities"] = {}
    return replace(
        config, profiles={name: each.model_copy(update=changes) for name, each in profiles.items()}
    )
