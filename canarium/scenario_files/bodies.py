"""A step's body, with each value escaped for the language that it lands in."""

import base64
import binascii
import html
import json
import re
from typing import Any
from urllib.parse import quote, urlencode

import httpx

from canarium.errors import InvalidArguments
from canarium.scenario_files.format import File, Step
from canarium.scenario_files.templates import (
    Values,
    Variable,
    as_bytes,
    fill,
    fill_pairs,
    fill_text,
    is_configured,
    sole_variable,
)

_GRAPHQL = re.compile(r"\s*(#.*\n\s*)*((query|mutation|fragment)\b[^{]*)?\{")
_JSON_STRING = re.compile(r'("(?:[^"\\]|\\.)*")')
_FORM = "application/x-www-form-urlencoded"


def encode(step: Step, values: Values, declared: str | None) -> tuple[str | None, bytes | None]:
    """The body's media type and bytes. `declared` is the step's own `Content-Type`."""
    if step.form is not None:
        content = urlencode(fill_pairs(step.form, values), errors="surrogatepass")
        return _FORM if declared is None else declared, content.encode()
    if step.multipart is not None:
        return _multipart(step.multipart, values, declared)
    if step.body is not None:
        media_type = declared or _type_of(str(step.body))
        return media_type, as_bytes(_raw(step.body, values, media_type))
    if step.json_body is None:
        return declared, None
    body = fill(step.json_body, values)
    if document := graphql_document(step):
        body["query"] = fill_text(document, values, _for_graphql)
    return "application/json" if declared is None else declared, json.dumps(body).encode()


def graphql_document(step: Step) -> str | None:
    """The step's GraphQL document, if it sends one as JSON."""
    query = step.json_body.get("query") if isinstance(step.json_body, dict) else None
    return query if isinstance(query, str) and _GRAPHQL.match(query) else None


def for_header(variable: Variable, text: str) -> str:
    if not (text.isascii() and text.isprintable()):
        raise InvalidArguments("A value holds characters that a header cannot carry.")
    return text


def for_url(variable: Variable, text: str) -> str:
    return quote(as_bytes(text), safe="")


def _type_of(template: str) -> str:
    if re.match(r"\s*<", template):
        return "application/xml; charset=utf-8"
    return "application/json" if re.match(r'\s*(\{\s*"|\[\s*[{"])', template) else "text/plain; charset=utf-8"


def _raw(template: Any, values: Values, media_type: str) -> str:
    language = media_type.partition(";")[0].strip().lower()
    if sole_variable(template) or not isinstance(template, str):
        return fill_text(template, values)
    if language.endswith(("xml", "html")):
        return fill_text(template, values, lambda _, text: html.escape(text))
    if language.endswith("json"):
        return "".join(_in_json(piece, values) for piece in _JSON_STRING.split(template))
    escape = {_FORM: for_url, "application/graphql": _for_graphql}.get(language, _for_lines)
    return fill_text(template, values, escape)


def _in_json(piece: str, values: Values) -> str:
    if piece.startswith('"'):
        return fill_text(piece, values, lambda _, text: json.dumps(text)[1:-1])
    return fill_text(piece, values, lambda variable, _: json.dumps(variable.value(values)))


def _for_lines(variable: Variable, text: str) -> str:
    """In iCalendar, CSV and their like, a line break would start a record of the service's choosing."""
    if re.search(r"[\r\n]", text) and not is_configured(variable.name):
        raise InvalidArguments("A captured value has a line break, so it cannot be put inside this body.")
    return text


def _for_graphql(variable: Variable, text: str) -> str:
    # Whether it lands inside quotes is not known, so it must be harmless outside them too.
    if re.search(r"[\s(){}#,]", text):
        raise InvalidArguments(
            "A value cannot be put into a GraphQL document safely. Pass it in `variables`."
        )
    return json.dumps(text)[1:-1]


def _multipart(parts: dict[str, Any], values: Values, declared: str | None) -> tuple[str, bytes]:
    files: list[tuple[str, Any]] = []
    for name, written in parts.items():
        for part in written if isinstance(written, list) else [written]:
            if isinstance(part, File):
                files.append((fill_text(name, values), _file(part, values)))
            else:
                files += [(key, (None, as_bytes(text))) for key, text in fill_pairs({name: part}, values)]
    request = httpx.Request("POST", "/", files=files)
    own_type, _, boundary = request.headers["content-type"].partition(";")
    return f"{declared or own_type};{boundary}", request.read()


def _file(file: File, values: Values) -> tuple[str | None, bytes] | tuple[str | None, bytes, str]:
    name = None if file.filename is None else fill_text(file.filename, values)
    media_type = file.type and fill_text(file.type, values, for_header)
    if file.content_base64:
        try:
            content = base64.b64decode(fill_text(file.content_base64, values))
        except (binascii.Error, ValueError):
            raise InvalidArguments("`content_base64` is not valid base64.") from None
    else:
        content = as_bytes(_raw(file.content, values, media_type or "text/plain"))
    return (name, content, media_type) if media_type else (name, content)
