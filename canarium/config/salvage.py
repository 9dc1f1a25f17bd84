"""Of a config that cannot be loaded, just enough to tell somebody so."""

import re
from contextlib import suppress
from functools import partial

from canarium.config.document import Config, load_config
from canarium.errors import ConfigError

_BEFORE_HEADER = re.compile(r"^(?=[ \t]*\[)", re.MULTILINE)
_TABLE = re.compile(r"""[\s\["']*([\w.-]*)""")
_NAME = re.compile(r"^[ \t]*name[ \t]*=.*\n", re.MULTILINE)
# Stands in for a `[notify]` that cannot be parsed. It is as unusable, so notices wait until it is mended.
_UNUSABLE_NOTIFY = "[notify]\nurls = false"


def salvage_config() -> Config | None:
    """Its name and its `[notify]`, and nothing else. None if not even its name can be read."""
    for notify in (None, _UNUSABLE_NOTIFY):
        with suppress(ConfigError):
            return load_config(excerpt=partial(_excerpt, notify=notify))
    return None


def _excerpt(text: str, notify: str | None) -> str:
    names, notifying = [], []
    for section in _BEFORE_HEADER.split(text + "\n"):
        table = found[1] if (found := _TABLE.match(section)) else ""
        names += _NAME.findall(section) if table == "canary" else []
        notifying += [section] if table.partition(".")[0] == "notify" else []
    return "".join(["[canary]\n", *names, notify or "".join(notifying) or _UNUSABLE_NOTIFY])
