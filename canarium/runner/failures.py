"""Turn whatever a scenario raised into something that is safe to store."""

import traceback

from canarium.errors import ActionError, ConfigError, InternalError, Misconfigured, StoreError
from canarium.guard.masking import mask
from canarium.runner.assembly import Assembly
from canarium.runner.progress import Progress


def as_failure(error: BaseException, assembly: Assembly, scenario_id: str, progress: Progress) -> ActionError:
    if isinstance(error, ActionError):
        failure = error
    elif isinstance(error, ConfigError):
        failure = Misconfigured(
            "The config lacks something that this needs, such as a secret. "
            "Run `canarium check` with the same environment variables as this process.",
            detail=str(error),
        )
    elif isinstance(error, StoreError):
        failure = InternalError(
            "Canarium's own database failed. Check its disk and server.", detail=str(error)
        )
    else:
        failure = InternalError(detail="".join(traceback.format_exception(error)))
    # Hints are meant to be fixed sentences, but a plugin's might not be. A short password is left alone,
    # because masking it wherever it occurs in our own words would give it away.
    failure.hint = mask(failure.hint, [secret for secret in assembly.secrets if len(secret) >= 12])
    if failure.detail and not (failure.is_in_transcript and progress.is_verbose):
        progress.detail(scenario_id, assembly.masked(failure.detail))
    failure.detail = ""
    return failure
