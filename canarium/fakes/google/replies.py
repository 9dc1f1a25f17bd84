"""Replies in Google's style."""

from collections.abc import Mapping, Sequence

from canarium.fakes.server import Response, json_response

_USUAL = {
    400: ("invalid", "Invalid Value"),
    401: ("authError", "Invalid Credentials"),
    403: ("forbidden", "Forbidden"),
    404: ("notFound", "Not Found"),
    409: ("duplicate", "The requested identifier already exists."),
    410: ("deleted", "Resource has been deleted"),
    429: ("rateLimitExceeded", "Rate Limit Exceeded"),
}


def failure(status: int, message: str = "", reason: str = "", retry_after: int | None = None) -> Response:
    usual_reason, usual_message = _USUAL.get(status, ("backendError", "Backend Error"))
    cause = {"domain": "global", "reason": reason or usual_reason, "message": message or usual_message}
    body = {"error": {"code": status, "message": cause["message"], "errors": [cause]}}
    return json_response(body, status, {} if retry_after is None else {"Retry-After": str(retry_after)})


def page(
    key: str, items: Sequence[object], query: Mapping[str, str], *, empty_first: bool
) -> dict[str, object]:
    if empty_first and "pageToken" not in query:
        return {key: [], "nextPageToken": "0"}
    start = int(query.get("pageToken", 0))
    end = start + int(query.get("maxResults") or query.get("pageSize") or 100)
    return {key: items[start:end]} | ({"nextPageToken": str(end)} if end < len(items) else {})
