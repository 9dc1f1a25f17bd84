"""What an HTTP status means, whichever library received it."""

import re
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from canarium.errors import (
    ActionError,
    AuthenticationFailed,
    Effect,
    Misconfigured,
    PermissionDenied,
    ProviderError,
    RateLimited,
    UnexpectedReply,
    Unreachable,
)

_OUTAGE = "Check the service's status page and its logs."
_ADVICE = {
    400: "it finds the request malformed. Compare what is sent with the API's current documentation.",
    401: "it refused the credentials. Renew the tool's password or token.",
    402: "it wants payment. Check the account's plan and billing.",
    403: "it knows the identity but does not allow this. Check its permissions and scopes.",
    404: "it has nothing at that address. Check the tool's `url`, the path, and that the account can see it.",
    405: "that address does not take this method. Check the method and the path.",
    406: "it cannot answer in the format that was asked for. Check the `Accept` header.",
    407: "a proxy wants credentials. Put them in HTTPS_PROXY, or list the service in NO_PROXY.",
    408: f"it gave up waiting for the request. {_OUTAGE}",
    409: "the request conflicts with what it holds. Look for a name that is taken, or an item that is in use.",
    410: "what was at that address is gone for good. Look for a retired version of the API.",
    412: "a condition of the request does not hold. The item may have changed since it was read.",
    413: "the request is too large, or the account is out of space.",
    415: "it does not take this kind of body. Check the `Content-Type`, and whether it wants JSON or a form.",
    422: "it understood the request but rejected a value. Look for a field that is newly required or limited.",
    423: "the item is locked. Release the lock, or wait for it to expire.",
    429: "it is limiting requests. Run the scenario less often, or raise the account's quota.",
    500: f"it failed while handling the request. {_OUTAGE}",
    502: f"its gateway got no valid answer from the server behind it. {_OUTAGE}",
    503: f"it is overloaded or down for maintenance. {_OUTAGE}",
    504: f"its gateway gave up waiting for the server behind it. {_OUTAGE}",
    507: "it is out of storage. Free some space, or raise the account's quota.",
}
_ADVICE_BY_HUNDRED = {
    3: "a redirect, which is not followed. Correct the tool's `url` or the path (look for https, or a slash too "
    "many), or renew the credentials if it leads to a login page.",
    4: "it refused the request. Look the status up in the API's documentation.",
    5: f"it failed. {_OUTAGE}",
}


def error_for_status(status: int, *, body: str = "", headers: Mapping[str, str] = {}) -> ActionError:
    """The error for a status that the caller did not expect. `headers` are looked up in lower case."""
    pause = _seconds(headers.get("retry-after"))
    is_spent = _quota(headers, "remaining", "r") == 0
    # GitHub and others answer 403 where 429 is meant.
    meaning = 429 if status == 403 and (is_spent or pause is not None) else status
    kind: type[ActionError]
    if meaning in (401, 403):
        kind, effect = (AuthenticationFailed if status == 401 else PermissionDenied), Effect.FINAL
    elif meaning == 429:
        kind, effect = RateLimited, Effect.FINAL
        pause = _until_reset(headers) if pause is None and is_spent else pause
    elif status >= 500 or status in (408, 499):
        kind, effect = ProviderError, Effect.UNKNOWN
    elif status >= 400:
        kind, effect = ProviderError, Effect.FINAL
    else:
        # Any other redirect is also how a form says that it has stored what was posted.
        kind, effect = UnexpectedReply, Effect.FINAL if status in (307, 308) else Effect.UNKNOWN
    advice = _ADVICE.get(meaning) or _ADVICE_BY_HUNDRED.get(
        status // 100, "not what this request should get."
    )
    return kind(
        f"The service answered HTTP {status}: {advice}",
        detail=f"HTTP {status}: {body}",
        effect=effect,
        retry_after=pause,
        status=status,
    )


def require_origin(headers: Mapping[str, str]) -> None:
    """Many caches ignore `no-cache`, but say so when they stand in for a server that does not answer."""
    is_stale = "STALE" in (headers.get("x-cache-status"), headers.get("cf-cache-status"))
    is_renewing = "stale-while-revalidate" in headers.get("cache-control", "")
    if (is_stale and not is_renewing) or re.search(r"(^|,\s*)111 ", headers.get("warning", "")):
        raise Unreachable(
            f"A cache answered with an old copy, since it could not reach the service. {_OUTAGE}"
        )


def unsendable() -> Misconfigured:
    hint = "The address or a header holds characters that HTTP does not allow. Look for a line break or an accent."
    return Misconfigured(hint, effect=Effect.NONE)


def _quota(headers: Mapping[str, str], name: str, letter: str) -> float | None:
    """One figure of a rate limit: from a header of its own, or from `RateLimit` by its name or its letter."""
    own = (headers.get(f"{prefix}-{name}") for prefix in ("x-ratelimit", "x-rate-limit", "ratelimit"))
    joint = re.search(rf"\b(?:{name}|{letter})=(\d+)", headers.get("ratelimit", ""))
    return _seconds(next(filter(None, own), joint[1] if joint else None))


def _until_reset(headers: Mapping[str, str]) -> float | None:
    """Some services give the seconds to wait, and others the Unix time at which the wait ends, perhaps in ms."""
    if (reset := _quota(headers, "reset", "t")) is None or reset < 1e9:
        return reset
    return max((reset / 1000 if reset > 1e12 else reset) - time.time(), 0)


def _seconds(retry_after: str | None) -> float | None:
    if not retry_after:
        return None
    try:
        if retry_after.strip().replace(".", "", 1).isdecimal():
            return float(retry_after)
        moment = parsedate_to_datetime(retry_after)
    except ValueError:
        return None
    return max((moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds(), 0)
