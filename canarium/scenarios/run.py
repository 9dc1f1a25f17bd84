"""What a scenario can do during one phase of a run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self, TypeVar

from canarium.actions.descriptors import HostActionDescriptor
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
from canarium.evidence.verdicts import Phase
from canarium.scenarios.contract import Scenario, Target, public_address

if TYPE_CHECKING:
    from canarium.actions.dispatch import Caller, Dispatcher
    from canarium.scenarios.ledger import Ledger

ResultT = TypeVar("ResultT")


@dataclass
class RunState:
    """What the phases of one run share."""

    scenario: type[Scenario]
    dispatcher: "Dispatcher"
    caller: "Caller"
    tool: str | None
    tools: tuple[str, ...]
    ledger: "Ledger"
    target: Target = field(default_factory=Target)
    performed: set[str] = field(default_factory=set)
    evidence_refs: list[str] = field(default_factory=list)


class Run:
    """Each phase, and each cleanup attempt, has its own `Run` and so its own connections."""

    def __init__(self, state: RunState, phase: Phase, deadline: Deadline) -> None:
        self.state = state
        self.phase = phase
        self.deadline = deadline
        self.calls = 0
        self._session = Session(deadline)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._session.close()

    @property
    def tag(self) -> str:
        """Unique and unguessable: "cnr" and 24 hexadecimal digits."""
        return self.state.ledger.leftover.tag

    @property
    def target(self) -> Target:
        """What `Scenario.locate` answered."""
        return self.state.target

    @property
    def was_verified(self) -> bool:
        """Whether this run's verify passed, so that its item is known to have existed."""
        return self.state.ledger.leftover.verified

    @property
    def items_seen(self) -> int:
        """How many different items `saw` has been told of, in all attempts."""
        return len(self.state.ledger.leftover.seen)

    def call(self, descriptor_id: str, /, **arguments: object) -> Any:
        """Perform an action, by the same path that an agent's call takes."""
        state = self.state
        if descriptor_id not in state.scenario.descriptor_ids():
            raise DeniedByPolicy(
                "The scenario called an action that it does not declare.", detail=descriptor_id
            )
        result = state.dispatcher.call(
            state.caller, self._session, descriptor_id, arguments, tool=state.tool, around_write=self._writing
        )
        state.performed.update(state.dispatcher.catalog.descriptors[descriptor_id].performs)
        self.calls += 1
        return result

    def reconnect(self) -> None:
        """Make the next call on fresh connections."""
        self._session.close()
        self._session = Session(self.deadline)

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
        the wait. Pauses grow to `every` seconds.
        """
        patience = self.deadline.within(within)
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
            except TimedOut:
                # A poll that the deadline caught in flight is no hang: the service had been answering.
                if not answered or began_with > pause + 1:
                    raise
            answered = True
            if patience.left <= 0 or self.deadline.left <= pause:
                raise not_yet
            self.deadline.sleep(min(pause, max(patience.left, 0)))
            pause = min(pause * 2, every)

    def saw(self, item_id: str) -> None:
        """Say, before deleting it, that cleanup found something that one of the run's writes created.

        Until every such write is accounted for, one may still land, and the leftover stays open for `settle`.
        """
        ledger = self.state.ledger
        if (key := digest(item_id)) not in ledger.leftover.seen:
            ledger.update(seen=[*ledger.leftover.seen, key])

    def remember(self, key: str, provider_id: str) -> None:
        """Keep an ID with the leftover, for a cleanup that cannot work it out from the tag."""
        self.state.ledger.update(notes=self.state.ledger.leftover.notes | {key: provider_id})

    def recall(self, key: str) -> str | None:
        return self.state.ledger.leftover.notes.get(key)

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
    def _writing(self, descriptor: HostActionDescriptor) -> Iterator[None]:
        if self.state.scenario.read_only or self.phase is Phase.VERIFY:
            raise DeniedByPolicy("A verifier or a read-only scenario tried to write.")
        if self.phase is Phase.EXERCISE:
            with self.state.ledger.writing(creates=descriptor.creates):
                yield
            return
        self.state.ledger.check_lease()
        try:
            yield
        except ActionError as error:
            # A delete whose answer was lost may have worked. It then counts, because no run passes
            # unless a later attempt proves the item gone.
            if error.effect is Effect.UNKNOWN:
                self.state.performed.update(descriptor.performs)
            raise
