"""HTML pages. They run no script and load nothing: the one stylesheet is inlined, and allowed by its hash."""

import re
from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files

from fastapi import Request
from fastapi.responses import HTMLResponse
from humanize import naturaldelta
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

_STYLE = (files("canarium.api") / "templates" / "style.css").read_text(encoding="utf-8")

CONTENT_SECURITY_POLICY = (
    f"default-src 'none'; style-src 'sha256-{b64encode(sha256(_STYLE.encode()).digest()).decode()}'; "
    "img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("canarium.api"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals["style"] = Markup(_STYLE)
    templates.filters.update(
        span=naturaldelta,
        prose=_prose,
        minute=lambda moment: f"{moment:%Y-%m-%d %H:%M}",
        duration=lambda run: sum(run.phase_seconds.values()),
        seconds=lambda amount: f"{amount * 1000:.0f} ms" if amount < 1 else f"{amount:.1f} s",
    )
    return templates


def _prose(text: str | None) -> Markup:
    """Escaped text, with what it quotes in backticks set as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text or ""))))


def page(name: str, status: int = 200, **values: object) -> HTMLResponse:
    return HTMLResponse(_templates().get_template(name).render(values), status)


def wants_page(request: Request) -> bool:
    return bool(request.scope["path"] == "/")
