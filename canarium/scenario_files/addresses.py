"""Asking for one item at its address, and telling "no such item" from a read that fails.

Some services answer 500, a redirect or a web page for any ID that they lack. That is believed only from an address
that gave the same answer for an unused ID, at a time when it could show the run's item. So is a refusal, such as
a 403, from an address that used to answer in another way after a delete.
"""

import re
from dataclasses import dataclass
from typing import Any

from canarium.errors import (
    ActionError,
    AuthenticationFailed,
    NotProvenGone,
    PermissionDenied,
    ProviderError,
    RateLimited,
    TimedOut,
    UnexpectedReply,
    Unreachable,
    VerificationFailed,
)
from canarium.evidence.trails import Removal
from canarium.scenario_files.exchanges import Exchange
from canarium.scenario_files.likeness import (
    is_an_item,
    marks_of_a_delete,
    says_deleted,
    says_deleting,
    says_not_deleted,
)
from canarium.scenario_files.replies import is_empty, shown
from canarium.scenario_files.steps import BoundStep
from canarium.scenario_files.templates import Values
from canarium.scenario_files.writes import sends_tag
from canarium.scenarios.forms import result_form, says_not_found
from canarium.scenarios.run import Run

CANNOT_ANSWER = re.compile(r"expired|unauthori|unauthenticated|rate.?limit|timed? ?out|unavailable", re.I)
PATIENCE_SECONDS = 10
"""For a read that the file does not ask for. It must not hold up the delete."""

_PAUSES = (0.1, 0.5)
_MAX_MARKS = 50
_ANSWERS = (
    AuthenticationFailed,
    PermissionDenied,
    ProviderError,
    RateLimited,
    TimedOut,
    UnexpectedReply,
    Unreachable,
    VerificationFailed,
)
_NOT_FOUND = "not found"
_FAILING = (
    "A read of the item by its ID or name got {}, which is not how the service says that it has no such item, so it "
    "proves nothing. If it always answers so after a delete, add an `absent` step that shows the item gone another way."
)


@dataclass(frozen=True)
class Answer:
    data: Any = None
    error: ActionError | None = None

    @property
    def may_deny(self) -> bool:
        """Services say "no such item" in many ways. What is about us, or about the service, is not one of them."""
        if (error := self.error) is None:
            return False
        if error.status is not None and error.status >= 300:
            is_ours = error.status in (401, 407, 408, 429) or error.retry_after is not None
            return error.status <= 500 and not is_ours
        is_refusal = isinstance(error, ProviderError | VerificationFailed)
        return is_refusal and not CANNOT_ANSWER.search(error.detail[:2000])

    @property
    def failure(self) -> str:
        """Its error's class and status, if a fault could cause that."""
        if self.error is None or (self.may_deny and (self.error.status or 0) // 100 not in (3, 5)):
            return ""
        return f"{self.error.error_class} {self.error.status}"

    @property
    def manner(self) -> str:
        """How it withholds the item. Empty if it shows something."""
        if self.error and says_not_found(self.error):
            return _NOT_FOUND
        if self.error and self.error.status:
            return f"HTTP {self.error.status}"
        if self.error or result_form(self.data).alarms:
            return "an error"
        return "an empty reply" if is_empty(self.data) else ""

    @property
    def may_pass(self) -> bool:
        is_lasting = isinstance(self.error, AuthenticationFailed | TimedOut | UnexpectedReply)
        return bool(self.failure) and not is_lasting


@dataclass(frozen=True)
class Address:
    bound: BoundStep
    kind: str
    ids: frozenset[str]
    """The captures by which the step names the item."""

    @property
    def may_create(self) -> bool:
        """Opening a database or a topic by its name can make it."""
        return not self.bound.step.only_reads and sends_tag(self.bound.step)

    def ask(self, run: Run, values: Values, *, is_extra: bool = False) -> Answer:
        heard: list[Exchange] = []
        patience = min(PATIENCE_SECONDS, run.deadline.left / 6) if is_extra else None
        try:
            self.bound.perform(run, values, heard.append, patience=patience)
        except _ANSWERS as error:
            if isinstance(error, TimedOut) and not is_extra:
                raise
            run.state.log.excuse()
            if not (error.mismatch and heard):
                return Answer(error=error)
        return Answer(heard[0].data)

    def insist(self, run: Run, values: Values) -> Answer:
        """An extra read that outlasts a passing fault."""
        answer = self.ask(run, values, is_extra=True)
        for least in _PAUSES:
            pause = max(least, (answer.error and answer.error.retry_after) or 0)
            if not answer.may_pass or pause > min(PATIENCE_SECONDS, run.deadline.left / 6):
                break
            run.deadline.sleep(pause)
            answer = self.ask(run, values, is_extra=True)
        return answer

    def learn_none(self, run: Run, values: Values) -> None:
        """Call it while the item is there. Once the service is known to say "none" plainly, it asks nothing."""
        denials = run.state.denials
        if self.bound.step.method and not self.may_create and denials.get(self.kind) != "":
            answer = self.insist(run, self.unused(values))
            if not answer.manner or isinstance(answer.error, RateLimited | TimedOut):
                return
            if answer.manner == _NOT_FOUND or not self.insist(run, values).manner:
                denials[f"unused {self.kind}"] = answer.manner
                if answer.error:
                    denials[self.kind] = answer.failure

    def is_telling(self, run: Run, answer: Answer) -> bool:
        return answer.failure in ("", run.state.denials.get(self.kind))

    def require_telling(self, run: Run, answer: Answer) -> None:
        """For an answer after the delete."""
        denials = run.state.denials
        if self.is_telling(run, answer) and self._is_usual(run, answer):
            if not answer.failure and (answer.error or self.kind not in denials):
                denials[self.kind] = ""
            return
        if denials.get(self.kind) == "":  # The service may have changed, so the next run asks afresh.
            del denials[self.kind]
        if answer.error and not answer.may_deny:
            raise answer.error
        raise NotProvenGone(f"Step {self.bound.name}: {_FAILING.format(answer.manner)}")

    def _is_usual(self, run: Run, answer: Answer) -> bool:
        """Many services refuse a deleted item and know no unused ID, so that is believed until a plain "not found"."""
        if answer.failure or not answer.manner:
            return True
        denials, key = run.state.denials, f"deleted {self.kind}"
        is_prompt = not run.state.ledger.leftover.attempts  # By the time of a sweep, it may have been purged.
        if is_prompt and (key not in denials or answer.manner == _NOT_FOUND):
            denials[key] = answer.manner
        return answer.manner in (
            _NOT_FOUND,
            denials.get(key, answer.manner),
            denials.get(f"unused {self.kind}"),
        )

    def is_no_soft_delete(self, run: Run, data: Any, as_it_was: str) -> bool:
        """Whether the item is still there, however it has changed."""
        if Removal.ACCEPTED in self._removals(run) and says_deleting(data):
            return True
        if not (self._removals(run) and is_an_item(data, run.tag)):
            return False
        if (usual := run.state.denials.get(f"soft {self.kind}")) is None:
            is_unusual = run.state.denials.get(f"deleted {self.kind}") == _NOT_FOUND
        else:
            is_unusual = bool(usual) and marks_of_a_delete(data, as_it_was).isdisjoint(usual.split())
        return says_not_deleted(data, as_it_was) or (is_unusual and not says_deleted(data, as_it_was))

    def note_soft_delete(self, run: Run, data: Any, as_it_was: str) -> None:
        """Later ones must look like the first, even after a 404, which may have come from a purge."""
        if self._removals(run) and is_an_item(data, run.tag):
            marks = " ".join(sorted(marks_of_a_delete(data, as_it_was))[:_MAX_MARKS])
            run.state.denials.setdefault(f"soft {self.kind}", marks)

    def _removals(self, run: Run) -> set[Removal]:
        return {found.removal for found in run.state.ledger.trail(self.kind).found.values()} - {Removal.NONE}

    def unused(self, values: Values) -> Values:
        """The same address but for the item's own ID, which keeps its form so that the service looks it up."""
        step, tag = self.bound.step, values["tag"]
        path, request = (step.path or "").partition("?")[0], shown(step.request)

        def rank(name: str) -> tuple[int, bool, int]:
            last_in = [max(text.rfind(f"${{{name}{end}") for end in "}|") for text in (path, request)]
            return last_in[0], name != "tag", last_in[1]

        name = max([*self.ids, "tag"], key=rank)
        text = shown(values[name])
        folder, slash, last = text.rpartition("/")
        other = text.replace(tag, unused_tag(tag)) if tag in text else folder + slash + _far_from(last)
        return {**values, name: int(other) if type(values[name]) is int else other}


def note_cleanup(run: Run, kind: str, cleanup: str) -> None:
    """What followed other deletes says nothing of those of this `cleanup`, which is a digest."""
    denials = run.state.denials
    if denials.get(f"cleanup {kind}", cleanup) != cleanup:
        denials.pop(f"deleted {kind}", None)
        denials.pop(f"soft {kind}", None)
    denials[f"cleanup {kind}"] = cleanup


def unused_tag(tag: str) -> str:
    return tag[:3] + tag[:2:-1]


def _far_from(identifier: str) -> str:
    """A counted ID, such as `7` or `OPS-7`, goes far upwards, since those below it are other people's."""
    if counted := re.search(r"(?<![^\W_])[0-9]{1,30}(?![^\W_])(?=[^0-9]*$)", identifier):
        further = str(int(counted[0]) + int(counted[0]) // 100 + 9_000_000).zfill(len(counted[0]))
        return identifier[: counted.start()] + further + identifier[counted.end() :]
    other = identifier.translate(str.maketrans("0123456789", "5678901234"))
    return identifier[::-1] if other == identifier else other
