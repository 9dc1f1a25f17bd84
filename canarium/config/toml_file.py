"""Reading the config file as TOML, within limits."""

import re
import tomllib
from collections.abc import Callable
from pathlib import Path

from canarium.config.files import read_limited
from canarium.config.settings import Table
from canarium.errors import ConfigError, if_pasted

MAX_CONFIG_BYTES = 1024 * 1024
MAX_DEPTH = 32

# The parser's memory grows with the square of a dotted key's parts, so a long one is refused unparsed.
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_DEEP_KEY = re.compile(rf"(?:^|[\[{{,])(?:{_KEY_PART}\.){{{2 * MAX_DEPTH}}}", re.MULTILINE)


def read_toml(path: Path, excerpt: Callable[[str], str] = str) -> Table:
    """`excerpt` picks the part of the text to read."""
    text = ""
    try:
        if (content := read_limited(path, MAX_CONFIG_BYTES)) is None:
            raise ConfigError(f"{path}: the file is larger than 1 MiB.")
        if deep := _DEEP_KEY.search(text := excerpt(content)):
            line = text.count("\n", 0, deep.end()) + 1
            raise ConfigError(f"{path}: line {line}: a dotted key nests values too deeply.")
        document = tomllib.loads(text)
    except FileNotFoundError:
        raise ConfigError(f"{path}: no such file. Run `canarium init`, or pass --config.") from None
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path}: the file is not UTF-8. Save it as UTF-8.") from None
    except RecursionError:
        raise ConfigError(f"{path}: values are nested too deeply.") from None
    except ValueError as error:
        quotes = (
            ' Text needs straight quotes, as in "this".' if "Invalid value (at line" in str(error) else ""
        )
        raise ConfigError(f"{path}: not valid TOML: {error}.{quotes}{if_pasted(text.encode())}") from None
    level: list[object] = [document]
    for _ in range(MAX_DEPTH):
        containers = [v.values() if isinstance(v, dict) else v for v in level if isinstance(v, dict | list)]
        level = [child for container in containers for child in container]
    if level:
        raise ConfigError(f"{path}: values are nested too deeply.")
    return document
