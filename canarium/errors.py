"""Every error that Canarium raises on purpose.

CanariumError
├── ConfigError            bad config or usage; the command exits 2
├── StoreError             the evidence store cannot be used
├── Declined               a scenario chose not to run
└── ActionError            its class name is a run's `error_class`
    ├── AuthenticationFailed
    ├── PermissionDenied
    ├── RateLimited
    ├── Unreachable
    ├── TimedOut
    ├── ProviderError
    │   └── ToolError
    ├── UnexpectedReply
    ├── Misconfigured
    ├── InvalidArguments
    ├── DeniedByPolicy
    ├── ApprovalRequired
    ├── AlreadyUsed
    ├── VerificationFailed
    ├── NotProvenGone
    ├── TargetChanged
    ├── LeaseLost
    ├── Crashed
    └── InternalError
Cancelled                  a BaseException, so that `except Exception` cannot swallow it
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from enum import StrEnum
from typing import Any


class Effect(StrEnum):
    """What a failed write may have done, which decides what the run still owes."""

    NONE = "none"
    """Never sent: there is nothing to clean up."""
    FINAL = "final"
    """Refused. Services do store what they refuse, so it is looked for until `settle` has passed."""
    UNKNOWN = "unknown"
    """It may exist, or may yet land."""


class CanariumError(Exception):
    """Base class. The message is always safe to show."""


class ConfigError(CanariumError):
    """One or more problems, each naming its file, key and remedy."""

    def __init__(self, *problems: str) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems


class StoreError(CanariumError):
    """The evidence store is unreachable, full, locked, corrupt or too new."""


class Declined(CanariumError):
    """Raised by a scenario that will not run now. The outcome is `skipped`."""


class Cancelled(BaseException):
    """The operator or Prefect stopped the run."""


class ActionError(CanariumError):
    """A failure that becomes evidence.

    `hint` is stored and shown, so it must be a fixed sentence that holds no provider text and no secret.
    `detail` may hold anything: only `run --verbose` shows it, on the terminal and with secrets masked.
    """

    hint = "The action failed."
    effect = Effect.UNKNOWN
    is_in_transcript = False
    """`detail` only repeats a reply that `run --verbose` shows with its step."""

    def __init__(
        self,
        hint: str | None = None,
        *,
        detail: str = "",
        effect: Effect | None = None,
        retry_after: float | None = None,
        status: int | None = None,
        mismatch: str | None = None,
    ) -> None:
        self.hint = hint or self.hint
        self.effect = effect or self.effect
        self.detail = detail
        self.retry_after = retry_after
        self.status = status
        """The HTTP status that the service answered with, if it did."""
        self.mismatch = mismatch
        """The scenario's own key that a reply differed at, and how. It is stored, like `hint`."""
        super().__init__(self.hint)

    @property
    def error_class(self) -> str:
        return type(self).__name__


class AuthenticationFailed(ActionError):
    hint = "The service refused the credentials. Renew the tool's password or token."


class PermissionDenied(ActionError):
    hint = "The service knows the identity but does not allow this. Check its permissions and scopes."


class RateLimited(ActionError):
    hint = "The service is limiting requests. Run the scenario less often, or raise the account's quota."


class Unreachable(ActionError):
    hint = "The connection failed. Check the tool's address, its certificate, and that the service is up."


class TimedOut(ActionError):
    hint = "The service did not answer in time. Check its status, or raise the scenario's timeout."


class ProviderError(ActionError):
    hint = "The service reported an error. Check its status; `canarium run --verbose` shows its reply."


class ToolError(ProviderError):
    """A mapped MCP call's own error. Its `result` goes to the agent, and is never stored."""

    hint = "The tool answered with an error. It may have done part of the work first."
    effect = Effect.FINAL

    def __init__(self, result: dict[str, Any]) -> None:
        super().__init__()
        self.result = result


class UnexpectedReply(ActionError):
    hint = "The reply was not what this API sends. Look for a login page, a proxy or a changed API."


class Misconfigured(ActionError):
    hint = "The service does not have what the config names. Check the scenario's settings."


class InvalidArguments(ActionError):
    hint = "The arguments do not fit the action."
    effect = Effect.NONE


class DeniedByPolicy(ActionError):
    hint = "The profile's policy does not allow this action. Look at its `capabilities` in the config."
    effect = Effect.NONE


class ApprovalRequired(ActionError):
    hint = "The call is held until the operator approves it with `canarium actions`."
    effect = Effect.NONE


class AlreadyUsed(ActionError):
    hint = "This call has been made already, or its approval is over. It is not made again."
    effect = Effect.NONE


class VerificationFailed(ActionError):
    hint = (
        "The service accepted the change, but a fresh connection did not see it as it was sent. "
        "`canarium run --verbose` shows what was read."
    )


class NotProvenGone(ActionError):
    hint = "The test item is still there after its deletion. Check that the account may delete it; sweeps keep trying."


class TargetChanged(ActionError):
    hint = (
        "The config no longer points at the account or container that this run wrote to. "
        "Point it back, or remove the item by hand and run `canarium leftovers forget`."
    )


class LeaseLost(ActionError):
    hint = "Another process took over this scenario, so this run stopped."
    effect = Effect.NONE


class Crashed(ActionError):
    hint = "The process died during the run. Check the machine's memory and logs; a sweep cleans up."


class InternalError(ActionError):
    hint = "The scenario or its handler raised an exception. `canarium run --verbose` shows it."


@contextmanager
def effect_of_failure(effect: Effect) -> Iterator[None]:
    """Correct what failures in this block say about a write.

    A handler's look-ups before its write use `Effect.NONE`. Requests after its write use `Effect.UNKNOWN`,
    so that a 401 on the read-back is not taken for a refusal of the write.
    """
    try:
        yield
    except ActionError as error:
        error.effect = effect
        raise


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A suggestion to append to a sentence, or nothing."""
    spellings = {name.lower(): name for name in known}
    close = get_close_matches(word[:200].lower(), spellings, n=1)
    return f" Did you mean {spellings[close[0]]!r}?" if close else ""


def if_pasted(content: bytes) -> str:
    """Sentences to follow a syntax error, on what pasting brings along and a parser does not name."""
    fence = " Remove the ``` lines of the Markdown code fence."
    spaces = " The file has no-break spaces, as pasted text may; retype them."
    return (fence if b"```" in content[:1000] else "") + (spaces if "\xa0".encode() in content else "")
