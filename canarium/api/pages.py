"""HTML pages. They run no script and load nothing: the one stylesheet is inlined, and allowed by its hash."""

import re
from base64 import b64encode
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from importlib.resources import files
from urllib.parse import quote, urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from canarium.api.filters import FILTERS

_STYLE = (files("canarium.api") / "templates" / "style.css").read_text(encoding="utf-8")
_PAGES = re.compile(r"/(login|logout|incidents|leftovers|runs/[^/]*|scenarios/[^/]*)?")

CONTENT_SECURITY_POLICY = (
    f"default-src 'none'; style-src 'sha256-{b64encode(sha256(_STYLE.encode()).digest()).decode()}'; "
    "img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


@dataclass(frozen=True)
class Address:
    """Where a request went. Every link is relative to it, so that a proxy may serve the pages under a path."""

    path: str
    query: dict[str, str]

    @classmethod
    def of(cls, request: Request) -> "Address":
        return cls(request.scope["raw_path"].decode("latin-1"), dict(request.query_params))

    @property
    def root(self) -> str:
        return "../" * (self.path.count("/") - 1) or "./"

    def to(self, path: str, **query: object) -> str:
        given = urlencode({name: value for name, value in query.items() if value})
        return f"{self.root}{quote(path, safe='/%')}{'?' if given else ''}{given}"

    def again(self, **changes: object) -> str:
        """This page, with some parameters changed. None drops one."""
        query = {name: value for name, value in (self.query | changes).items() if value and name != "token"}
        page = quote(self.path.rpartition("/")[2], safe="%")
        return f"./{page}{'?' if query else ''}{urlencode(query)}"


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("canarium.api"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.globals["style"] = Markup(_STYLE)
    templates.filters.update(FILTERS)
    return templates


def render(template: str, /, **values: object) -> str:
    return _templates().get_template(template).render(values)


def page(request: Request, template: str, code: int = 200, /, **values: object) -> HTMLResponse:
    return HTMLResponse(render(template, here=Address.of(request), **values), code)


def wants_page(request: Request) -> bool:
    """A browser asks for HTML first. So did Java's HTTP client, which only its `q=.2` gives away."""
    accepted = request.headers.get("accept", "")
    is_browser = accepted.startswith("text/html") and "json" not in accepted and "q=.2" not in accepted
    return is_browser or bool(_PAGES.fullmatch(request.scope["path"]))


def host_of(request: Request) -> str:
    """The name by which the visitor knows this machine."""
    return re.sub(r":\d*$", "", request.headers.get("host", ""))
