"""What a scenario can do during one phase of a run."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import Any, Self, TypeVar

from canarium.actions.descriptors import Access, HostActionDescriptor
from canarium.actions.dispatch import Dispatcher
from canarium.actions.proposals import Caller
from canarium.actions.session import Session
from canarium.clients.deadline import Deadline
from canarium.digests import digest
from canarium.errors import (
    ActionError,
    DeniedByPolicy,
    Effect,
    NotProvenGone,
    TimedOut,
    VerificationFailed,
)
from canarium.evidence.explanation import describe_answer, describe_call
from canarium.evidence.trails import Found
from canarium.evidence.verdicts import Phase
from canarium.scenarios.forms import Form, holds_tag, result_form, says_accepted
from canarium.scenarios.ledger import Ledger
from canarium.scenarios.moved_tags import tag_marks
from canarium.scenarios.step_log import StepLog
from canarium.scenarios.target import Target, public_address

ResultT = TypeVar("ResultT")

BOOKMARK = "canarium.bookmark"
"""Its key in a leftover's notes."""


class Sighting(BaseException):
    """Ends a `cleanup` that is only being asked whether it finds anything. Its own `except` must not catch it."""

    def __init__(self, item_id: str) -> None:
        self.item_id = item_id


@dataclass
class RunState:
    """What the phases of one run share."""

    descriptor_ids: tuple[str, ...]
    read_only: bool
    dispatcher: Dispatcher
    caller: Caller
    tool: str | None
    tools: tuple[str, ...]
    ledger: Ledger
    log: StepLog = field(default_factory=StepLog)
    kinds: tuple[str, ...] = ("",)
    """The kinds of item that the scenario makes."""
    target: Target = field(default_factory=Target)
    performed: set[str] = field(default_factory=set)
    evidence_refs: list[str] = field(default_factory=list)
    bookmarks: dict[str, str] = field(default_factory=dict)
    """Those of the earlier runs that this one asks for, by tag."""
    denials: dict[str, str] = field(default_factory=dict)
    """`Searches.denials`, which the run keeps up to date."""
    memory: dict[str, Any] = field(default_factory=dict)
    """What the scenario's instances share within this process. It is never stored."""
    vars: Mapping[str, Any] = field(default_factory=dict)
    """The config's `vars` for this scenario and target."""
    show: Callable[..., None] | None = None
    """Under `--verbose`, prints these lines with secrets masked."""
    remove_items: Callable[["Run"], None] = lambda run: None
    """The runner's proof of absence, which `Scenario.cleanup` calls."""

    def kind(self, name: str) -> str:
        return name if name in self.kinds else self.kinds[0]


class Run:
    """Each phase, and each cleanup attempt, has its own `Run` and so its own connections."""

    def __init__(self, state: RunState, phase: Phase, deadline: Deadline) -> None:
        self.state = state
        self.phase = phase
        self.deadline = deadline
        self.calls = 0
        self.writes: list[bool] = []
        """For each call that was answered, whether it wrote."""
        self.was_accepted = False
        """A write got a 202, or a reply that says as much: the service will do it later."""
        self.items_told: list[str] = []
        """The digests of what `saw` was told of."""
        self.forms: list[Form] | None = None
        """While a search is under way, the forms of its answers."""
        self.earlier_tag: str | None = None
        """Set while a search goes by this tag alone, as the first look does for an earlier run's item."""
        self.session = Session(deadline)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.session.close()

    @property
    def tag(self) -> str:
        """Unique and unguessable: "cnr" and 24 hexadecimal digits."""
        return self.earlier_tag or self.state.ledger.leftover.tag

    @property
    def target(self) -> Target:
        """What `Scenario.locate` answered."""
        return self.state.target

    @property
    def started_at(self) -> datetime:
        return self.state.ledger.leftover.created_at

    @property
    def bookmark(self) -> str:
        """What `Scenario.bookmark` answered in the run whose tag is sought. Empty if that is not known."""
        return self.state.bookmarks.get(self.tag, self.state.ledger.leftover.notes.get(BOOKMARK, ""))

    @property
    def was_verified(self) -> bool:
        """Whether this run's verify passed, so that its item is known to have existed."""
        return self.state.ledger.leftover.verified and not self.earlier_tag

    @property
    def items_seen(self) -> int:
        """How many different items `saw` has been told of, in all attempts."""
        trails = self.state.ledger.leftover.kinds.values()
        return 0 if self.earlier_tag else sum(trail.items_found for trail in trails)

    def call(self, descriptor_id: str, /, **arguments: object) -> Any:
        """Perform an action, by the same path that an agent's call takes."""
        state = self.state
        if descriptor_id not in state.descriptor_ids:
            raise DeniedByPolicy(
                "The scenario called an action that it does not declare. Add it to `also_calls`.",
                detail=descriptor_id,
            )
        descriptor = state.dispatcher.catalog.descriptors[descriptor_id]
        with self._showing(), state.log.recording(self.phase, descriptor, state.ledger.calls):
            result = state.dispatcher.call(
                state.caller,
                self.session,
                descriptor_id,
                arguments,
                tool=state.tool,
                around_write=partial(self._writing, arguments),
            )
        state.performed.update(descriptor.performs)
        self.calls += 1
        self.writes.append(descriptor.access == Access.WRITE)
        reply = getattr(arguments.get("exchange"), "data", result)
        if self.writes[-1]:
            self.was_accepted |= state.log.steps[-1].status == 202 or says_accepted(reply, self.tag)
        if self.forms is not None and isinstance(result, dict | list | str):
            self.heard(replace(result_form(result), tag_marks=frozenset(tag_marks(result, self.tag))))
        if self.phase is Phase.EXERCISE and self.writes[-1] and descriptor.creates:
            trail = state.ledger.trail(state.kind(descriptor.makes))
            trail.is_respelt |= holds_tag(str(reply).replace(self.tag, ""), self.tag)
        return result

    def heard(self, form: Form) -> None:
        """Hand the runner the form of a search's answer, to compare with those of when it worked."""
        if self.forms is not None:
            self.forms.append(form)

    def reconnect(self) -> None:
        """Make the next call on fresh connections."""
        self.session.close()
        self.session = Session(self.deadline)

    def eventually(
        self,
        check: Callable[[], ResultT | None],
        *,
        within: float = 10,
        every: float = 2,
        hint: str | None = None,
    ) -> ResultT:
        """Poll `check`, on fresh connections each time, until it returns something true.

        `check` can also say "not yet" by raising `VerificationFailed` or `NotProvenGone`. Any other error ends
        the wait. Pauses grow to `every` seconds. After a delete that got a 202, only the deadline ends it.
        """
        is_deleting = self.was_accepted and self.phase is Phase.CLEANUP
        patience = self.deadline if is_deleting else self.deadline.within(within)
        not_yet: ActionError = (NotProvenGone if self.phase is Phase.CLEANUP else VerificationFailed)(hint)
        pause, answered = min(0.1, every), False
        while True:
            self.reconnect()
            began_with = self.deadline.left
            try:
                if result := check():
                    return result
            except (VerificationFailed, NotProvenGone) as error:
                not_yet = error
                self.state.log.blame(self.phase, error)
            except TimedOut:
                # A poll that the deadline caught in flight is no hang: the service had been answering.
                if not answered or began_with > pause + 1:
                    raise
            answered = True
            if patience.left <= 0 or self.deadline.left <= pause:
                raise not_yet
            self.deadline.sleep(min(pause, max(patience.left, 0)))
            pause = min(pause * 2, every)

    def sighted(self, item_id: object, kind: str = "") -> None:
        """Say that verify read the item with this ID, even if it is not as it should be.

        It is then on record until it is proven gone, and nothing is deleted unless `find` shows it too.
        """
        trail = self.state.ledger.trail(self.state.kind(kind))
        if str(item_id) not in trail.sighted:
            trail.sighted.append(str(item_id))

    def saw(self, item_id: str) -> None:
        """In a `cleanup` of your own: say, before deleting it, that one of the run's items was found."""
        if self.earlier_tag:
            raise Sighting(str(item_id))
        self.items_told.append(key := digest(str(item_id)))
        trail = self.state.ledger.trail(self.state.kinds[0])
        trail.found.setdefault(key, Found())
        trail.matched = list(trail.sighted)

    def remember(self, key: str, provider_id: str) -> None:
        """Keep an ID with the leftover, for a cleanup that cannot work it out from the tag."""
        if not self.earlier_tag:
            self.state.ledger.leftover.notes[key] = provider_id

    def recall(self, key: str) -> str | None:
        return None if self.earlier_tag else self.state.ledger.leftover.notes.get(key)

    def evidence(self, label: str, provider_id: str) -> None:
        """Add a reference to the run's evidence: the label, and a digest of the ID."""
        if (reference := f"{label}:{digest(provider_id)}") not in self.state.evidence_refs:
            self.state.evidence_refs.append(reference)

    def configured_target(self) -> Target:
        """The target as the config gives it, for services that cannot be asked."""
        tools = [self.state.dispatcher.tools[name] for name in self.state.tools]
        addresses = (public_address(str(url)) for tool in tools if (url := getattr(tool, "url", None)))
        users = (str(getattr(tool, "username", None) or "") for tool in tools)
        return Target(" ".join(filter(None, users)), " ".join(filter(None, addresses)))

    @contextmanager
    def _showing(self) -> Iterator[None]:
        try:
            yield
        finally:
            if self.state.show:
                step = self.state.log.steps[-1]
                self.state.show(f"{self.phase}: {describe_call(step)}: {describe_answer(step)}")

    @contextmanager
    def _writing(self, arguments: object, descriptor: HostActionDescriptor) -> Iterator[None]:
        state = self.state
        if state.read_only or self.phase is Phase.VERIFY or self.forms is not None:
            raise DeniedByPolicy(
                "The scenario tried to write in `verify` or `find`, or though it is `read_only`."
            )
        if self.phase is Phase.EXERCISE:
            kind = state.kind(descriptor.makes) if descriptor.creates else None
            if kind is not None:
                sent = state.memory.setdefault(f"sent by {descriptor.id}", set())
                sent.add(hash(repr(arguments)))
                state.ledger.trail(kind).writers[descriptor.id] = len(sent)
            with state.ledger.writing(kind, self.deadline):
                yield
            return
        # The item is ours and on record, so only a lost lease stands in the way of its delete.
        state.ledger.commit_if_possible()
        try:
            yield
        except ActionError as error:
            # A delete whose answer was lost may have worked. It then counts, because no run passes
            # unless a later attempt proves the item gone.
            if error.effect is Effect.UNKNOWN:
                self.state.performed.update(descriptor.performs)
            raise
