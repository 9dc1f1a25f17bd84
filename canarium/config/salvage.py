"""Of a config that cannot be loaded, just enough to tell somebody so."""

import os
import re
from contextlib import suppress
from dataclasses import replace

from canarium.config.document import Config, load_config
from canarium.errors import ConfigError

_BEFORE_HEADER = re.compile(r"^(?=[ \t]*\[)", re.MULTILINE)
_NOTIFY = re.compile(r"""[ \t]*\[[\s\["']*notify(?![\w-])""")
# Stands in for a `[notify]` that cannot be parsed. It is as unusable, so notices wait until it is mended.
_UNUSABLE_NOTIFY = "[notify]\nurls = false"


def salvage_config(path: str | None = None) -> Config | None:
    """Its `[notify]`, and nothing else. None if the file cannot be read at all."""
    for excerpt in (_notify_alone, lambda text: _UNUSABLE_NOTIFY):
        with suppress(ConfigError):
            return named_by_path(load_config(path, excerpt=excerpt))
    return None


def named_by_path(config: Config) -> Config:
    """The mistake may be in its name, so the trouble of a file that does not load is kept under its path."""
    return renamed(config, os.path.normpath(config.path))


def renamed(config: Config, name: str | None) -> Config:
    return replace(config, canary=config.canary.model_copy(update={"name": name}))


def _notify_alone(text: str) -> str:
    return "".join(filter(_NOTIFY.match, _BEFORE_HEADER.split(text + "\n"))) or _UNUSABLE_NOTIFY
