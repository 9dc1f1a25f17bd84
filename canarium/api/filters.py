"""How the templates put values into words."""

import re
from collections.abc import Callable
from datetime import timedelta

from humanize import naturaldelta
from markupsafe import Markup, escape

from canarium.api import states
from canarium.evidence.explanation import describe_answer, describe_call, failed_step

_UNITS = ((86400, "d"), (3600, "h"), (60, "min"), (1, "s"))


def _prose(text: str | None) -> Markup:
    """Escaped text, with what it quotes in backticks set as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text or ""))))


def _brief(span: timedelta) -> str:
    """For where "35 minutes" would not fit."""
    seconds = max(int(span.total_seconds()), 0)
    size, unit = next(each for each in _UNITS if seconds >= each[0] or each[0] == 1)
    return f"{seconds // size}\xa0{unit}"


def _seconds(amount: float | None) -> str:
    if amount is None:
        return "–"
    return f"{amount * 1000:.0f}\xa0ms" if amount < 1 else f"{amount:.1f}\xa0s"


FILTERS: dict[str, Callable[..., object]] = {
    "span": naturaldelta,
    "brief": _brief,
    "prose": _prose,
    "seconds": _seconds,
    "share": lambda part, whole: f"{100 * part / whole:.2f}%",
    "tone": states.tone,
    "word": states.word,
    "run_state": states.run_state,
    "entry_state": states.entry_state,
    "latest_state": states.latest_state,
    "failed_step": failed_step,
    "call": describe_call,
    "answer": describe_answer,
}
