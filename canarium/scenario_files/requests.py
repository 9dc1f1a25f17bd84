"""An HTTP step: each value escaped for where it goes, and the reply judged before anyone reads it."""

import re
from typing import Any
from urllib.parse import quote, unquote

import httpx

from canarium.actions.session import Call
from canarium.actions.tools.http import HttpToolClient
from canarium.clients.http import Reply
from canarium.errors import (
    ActionError,
    AuthenticationFailed,
    InvalidArguments,
    PermissionDenied,
    ProviderError,
    RateLimited,
    UnexpectedReply,
)
from canarium.scenario_files.bodies import encode, for_header, for_url, graphql_document
from canarium.scenario_files.exchanges import Exchange
from canarium.scenario_files.format import Step
from canarium.scenario_files.steps import BoundStep
from canarium.scenario_files.templates import (
    Values,
    Variable,
    as_bytes,
    as_text,
    fill_pairs,
    fill_text,
    is_configured,
    is_sent,
    opening_variable,
)

_GRAPHQL_CODES: dict[str, type[ActionError]] = {
    "UNAUTHENTICATED": AuthenticationFailed,
    "FORBIDDEN": PermissionDenied,
    "RATE_LIMITED": RateLimited,
    "RATELIMITED": RateLimited,
    "THROTTLED": RateLimited,
}
_WEB_PAGE = re.compile(r"\s*<(!doctype html|html)", re.IGNORECASE)
_UNWANTED_PAGE = (
    "The reply is a web page, perhaps a login page. To read a real one, send `Accept: text/html` and "
    "add an `assert` that only the right page passes."
)
_SIGNED_IN = (301, 302, 303)


def send(
    bound: BoundStep,
    call: Call,
    values: Values,
    exchange: Exchange,
    *,
    writes: bool,
    page: tuple[str, str] | None,
) -> None:
    """`page` is a link to follow in place of the step's path, and the URL of the reply that gave it."""
    step, client = bound.step, call.connect(HttpToolClient)
    url = exchange.url = client.follow(*page) if page else _url(client, step, values)
    headers = {
        name.lower(): fill_text(template, values, for_header)
        for name, template in (step.headers or {}).items()
        if is_sent(template, values)
    }
    declared = headers.get("content-type", None if step.body is None else client.content_type)
    media_type, content = encode(step, values, declared)
    headers |= {"content-type": media_type} if media_type else {}
    # Without the tool's own address, in which bot APIs put their key.
    target = url.removeprefix(client.url("").partition("?")[0].rstrip("/"))
    lines = [f"{step.method} {target or '/'}", *(f"{name}: {value}" for name, value in headers.items())]
    exchange.request = "\n".join([*lines, content.decode(errors="replace")] if content else lines)
    try:
        reply = client.send(str(step.method), url, headers=headers, content=content, within=exchange.patience)
    finally:
        exchange.secrets.update(client.secrets)
    exchange.status, exchange.headers, exchange.cookies = reply.status, reply.headers, client.cookies
    if "link" in reply.headers:
        links = httpx.Response(reply.status, headers={b"link": reply.headers["link"].encode()}).links
        exchange.link = links.get("next", {}).get("url")
    exchange.data = reply.data
    exchange.is_missing = reply.status in (step.missing or ())
    if exchange.is_missing:
        return
    _check_status(bound, reply)
    if reply.status < 300 and _is_web_page(reply) and not (writes or _wants_a_page(bound, headers)):
        raise UnexpectedReply(_UNWANTED_PAGE, detail=reply.text)
    _check_graphql(step, reply)
    bound.refuse(client.error_in(reply), reply.data, values)


def _url(client: HttpToolClient, step: Step, values: Values) -> str:
    def for_path(variable: Variable, text: str) -> str:
        if not text:
            raise InvalidArguments(f"${{{variable.name}}} is empty, so the path would name something else.")
        # The operator's own value may span segments, as in "owner/repository".
        spans = is_configured(variable.name) and not {"segment", "base64"} & set(variable.filters)
        return quote(as_bytes(text), safe="/" if spans else "")

    template, link = step.path or "", None
    if (opening := opening_variable(template)) and "link" in opening.filters:
        template, link = template.partition("}")[2], as_text(opening.value(values))
    path, mark, query = template.partition("?")
    path = fill_text(path, values, for_path)
    if {".", ".."} & {*path.split("/"), *unquote(link or "").split("/")}:
        raise InvalidArguments("'.' or '..' cannot be part of a URL's path: it would name something else.")
    return client.url(
        path + mark + fill_text(query, values, for_url), fill_pairs(step.query, values), under=link
    )


def _check_status(bound: BoundStep, reply: Reply) -> None:
    succeeded = 200 <= reply.status < 300 or (bound.phase == "login" and reply.status in _SIGNED_IN)
    if reply.status in bound.step.status if bound.step.status else succeeded:
        return
    if not (succeeded or (reply.status in (404, 410) and bound.phase == "verify")):
        raise reply.error()
    hint = f"The service answered HTTP {reply.status}, which the step does not accept."
    if not succeeded:
        hint = f"The service answered HTTP {reply.status}: a fresh connection finds nothing at that address."
    raise bound.mismatch(hint, reply.text, status=reply.status)


def _wants_a_page(bound: BoundStep, headers: dict[str, str]) -> bool:
    """A login page lists nothing, so a step that could take that for absence must know its page."""
    step = bound.step
    knows_it = step.assertions or (step.capture and not (step.each or step.missing))
    asks = "html" in headers.get("accept", "")
    return bound.phase == "login" or bool(asks and (knows_it or bound.phase in ("exercise", "verify")))


def _is_web_page(reply: Reply) -> bool:
    if not isinstance(reply.data, str):  # Some APIs label their JSON as HTML.
        return False
    labelled = "html" in reply.headers.get("content-type", "") and reply.text.lstrip()[:1] not in '{["'
    return bool(labelled or _WEB_PAGE.match(reply.text))


def _check_graphql(step: Step, reply: Reply) -> None:
    """GraphQL reports a failure under a 200, often beside an empty list that would read as absence."""
    data: Any = reply.data
    errors = data.get("errors") if isinstance(data, dict) else None
    if not (errors and isinstance(errors, list) and reply.status < 300):
        return
    if isinstance(step.expect, dict) and "errors" in step.expect and not step.each:
        return
    if graphql_document(step) or "data" in data or len(data) == 1:
        first = errors[0] if isinstance(errors[0], dict) else {}
        extensions = first.get("extensions")
        code = extensions.get("code") if isinstance(extensions, dict) else first.get("type")
        raise _GRAPHQL_CODES.get(str(code), ProviderError)(detail=reply.text, status=reply.status)
