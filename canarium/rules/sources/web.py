"""HTTP and MCP Sources."""

import json
import re
from collections.abc import Mapping
from typing import Annotated, Any
from urllib.parse import quote, urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

from canarium.clients.deadline import Deadline
from canarium.config.settings import web_address
from canarium.config.yaml_values import AsWritten
from canarium.errors import ProviderError
from canarium.rules.fields import Name
from canarium.rules.sources.base import (
    NO_ROWS,
    Lookup,
    Rows,
    SourceError,
    Unbindable,
    request_text,
    select_rows,
)
from canarium.rules.sources.settings import NUMERIC, AlwaysTrue, LiveSource, Secret

_ONE_NAME = re.compile(r"\{([\w-]+)\}")
_HTML = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*<(?:!doctype\s+html|html|head|body|script|form|meta|title|!--)", re.I
)


class _WebSource(LiveSource):
    headers: Annotated[dict[str, Secret], BeforeValidator(lambda v: {} if v is None else v)] = Field({})

    def _plain_headers(self) -> dict[str, str]:
        return {name: value.get_secret_value() for name, value in self.headers.items()}


Address = Annotated[str, AfterValidator(web_address), Field(repr=False)]
Timeout = Annotated[float, Field(gt=0, le=86_400), NUMERIC]


class HttpSource(_WebSource):
    base_url: Address
    timeout: Timeout = 5

    def fetch(self, lookup: Lookup) -> Rows:
        from canarium.clients.http import HttpClient

        url, select = self._url(lookup), request_text(lookup.check.select, "select")
        with HttpClient(Deadline(self.timeout), headers=self._plain_headers()) as client:
            reply = client.request(lookup.check.method, url)
        if reply.status == 404:
            return NO_ROWS
        if not 200 <= reply.status < 300:
            raise SourceError(f"HTTP {reply.status}", outage=reply.status not in (414, 431))
        if not reply.content.strip():
            return NO_ROWS
        try:
            return select_rows(json.loads(reply.content), select, list_indexes=False)
        except ValueError:
            if "html" in reply.headers.get("content-type", "").lower() or _HTML.match(reply.content):
                raise SourceError("HtmlReply") from None
            return Rows(1, {})

    def _url(self, lookup: Lookup) -> str:
        base, template = self.base_url.rstrip("/"), request_text(lookup.check.path, "path")
        url = base + lookup.fill(template, _escape)
        try:
            parts = urlsplit(url)
        except ValueError:
            raise Unbindable from None
        # Values such as "" and "." can still add up to a dot segment, which names another resource.
        dots = {".", ".."} & set(parts.path.split("/")) - set(f"{base}{template}".split("/"))
        if dots or parts.netloc != urlsplit(base).netloc or len(url) > 65_000:
            raise Unbindable
        return url


def _escape(text: str) -> str:
    if text in (".", ".."):
        raise Unbindable
    return quote(text, safe="")


class McpSource(_WebSource):
    endpoint: Address
    tool: Name
    arguments: dict[str, Any] = Field({"value": "{value}"}, repr=False)
    select: str | None = None
    timeout: Timeout = 10
    require_read_only: AlwaysTrue = True

    def fetch(self, lookup: Lookup) -> Rows:
        from canarium.clients.mcp import McpClient

        check = lookup.check
        arguments = _filled(self.arguments if check.arguments is None else check.arguments, lookup)
        select = request_text(self.select if check.select is None else check.select, "select")
        with McpClient.http(self.endpoint, Deadline(self.timeout), headers=self._plain_headers()) as client:
            tool = client.find_tool(self.tool)
            if not tool or not tool.read_only:
                raise SourceError("ToolNotReadOnly" if tool else "NoSuchTool")
            try:
                result = client.call_tool(self.tool, arguments).ok()
            except ProviderError:
                raise SourceError("ToolError", outage=_fits(arguments, tool.input_schema)) from None
        reply: object = result.structured
        if reply is None:
            if not result.texts:
                raise SourceError("NoContent")
            blocks = [_json_or_text(text) for text in result.texts]
            reply = blocks[0] if len(blocks) == 1 else blocks
        return select_rows(reply, select, list_indexes=True)


def _filled(template: object, lookup: Lookup) -> Any:
    if isinstance(template, dict):
        return {str(key): _filled(item, lookup) for key, item in template.items()}
    if isinstance(template, list):
        return [_filled(item, lookup) for item in template]
    if isinstance(template, AsWritten):
        return template.converted if isinstance(template.converted, bool) else str(template)
    if not isinstance(template, str):
        return template
    if not (whole := _ONE_NAME.fullmatch(template)):
        return lookup.fill(template)
    value = lookup.value if whole[1] == "value" else lookup.bind(whole[1])
    try:
        return json.loads(json.dumps(value, default=str, allow_nan=False, ensure_ascii=False).encode())
    except (ValueError, TypeError):
        raise Unbindable from None


def _fits(arguments: object, input_schema: Mapping[str, Any]) -> bool:
    """Whether the tool's own schema takes the arguments. If not, its error is no sign of an outage."""
    from jsonschema import Draft202012Validator
    from referencing import Registry

    # An empty registry keeps a `$ref` in the server's schema from being fetched.
    return Draft202012Validator(input_schema, registry=Registry()).is_valid(arguments)


def _json_or_text(text: str) -> object:
    try:
        return json.loads(text) if text.strip() else None
    except ValueError:
        return text
