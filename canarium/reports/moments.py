"""Times as people type them."""

import re
from datetime import UTC, datetime, timedelta

from pydantic import TypeAdapter

from canarium.config.settings import Duration

_RULE = 'must be a time such as 2027-01-31T09:00:00Z, a date, or how long ago, such as "2h".'


def parse_moment(text: str, now: datetime) -> datetime:
    """A time, a date, or a duration before now. Without a zone it is UTC. Raises `ValueError`."""
    text = text.strip()
    try:
        if not re.match(r"\d{4}-", text):
            if not re.search(r"[A-Za-z]", text):  # A bare number might be a year, or a Unix time.
                raise ValueError
            return now - timedelta(seconds=TypeAdapter(Duration).validate_python(text.removesuffix("ago")))
        # The + of a zone arrives as a space if it was not escaped in a URL.
        moment = datetime.fromisoformat(re.sub(r"(:\d\d[\d.]*) (\d\d:?\d\d)$", r"\1+\2", text.upper()))
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        raise ValueError(_RULE) from None
