"""The base class and value types from which Canarium and its plugins build settings models."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, TypeVar
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from canarium.config.files import expanded
from canarium.errors import ConfigError, did_you_mean

_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_UNIT_WORDS = {
    "sec": "s", "second": "s", "min": "m", "minute": "m", "hr": "h", "hour": "h", "day": "d", "week": "w",
}  # fmt: skip
_AMOUNT = re.compile(r"\s*(\d+(?:\.\d+)?)\s*([a-z]+)\s*")
_TEN_YEARS = 10 * 366 * 86400
# Pydantic's own words for these name Python's types and Canarium's classes.
_REMEDIES = {
    "missing": "this key is required; add it.",
    "tuple_type": 'write a list in square brackets, such as ["one", "two"].',
    "string_type": "write text in quotes.",
    "string_too_short": "this cannot be empty; fill it in.",
    "dict_type": "write a table.",
    "model_type": "write a table.",
}


def _seconds(value: object) -> object:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    text = str(value).lower()[:100]
    if re.fullmatch(r"\s*\d+(\.\d+)?\s*", text):
        return float(text)
    amounts = [(float(n), _UNIT_WORDS.get(unit.removesuffix("s"), unit)) for n, unit in _AMOUNT.findall(text)]
    if not amounts or _AMOUNT.sub("", text) or any(unit not in _UNIT_SECONDS for _, unit in amounts):
        raise ValueError('write a duration such as "30s", "5m", "1h30m" or "7d"')
    return sum(number * _UNIT_SECONDS[unit] for number, unit in amounts)


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    base: Path = (info.context or {}).get("base", Path())
    return base / expanded(path)


def web_address(url: str) -> str:
    with suppress(ValueError):  # The library's message quotes the URL, which may hold a secret.
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    raise ValueError('write a full address such as "https://example.org/"')


def _service_url(url: str) -> str:
    url = web_address(url.strip())
    if "@" in urlsplit(url).netloc:
        raise ValueError("move the user name and password out of the address, into their own keys")
    return url


Duration = Annotated[float, BeforeValidator(_seconds), Field(ge=0, le=_TEN_YEARS)]
"""Seconds, written as a number or as text such as "5m"."""
ConfigPath = Annotated[Path, AfterValidator(_beside_config)]
"""A path; a relative one starts at the config file."""
ServiceUrl = Annotated[str, AfterValidator(_service_url)]
Text = Annotated[str, Field(min_length=1)]
Port = Annotated[int, Field(ge=0, le=65535)]
Trust = bool | Literal["forbidden"]


class Settings(BaseModel):
    """A table of the config. Declare secrets as `SecretStr`: that is how Canarium knows to mask them."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: object) -> object:
        if isinstance(table, Mapping) and cls.model_config["extra"] == "forbid":
            known = [field.alias or name for name, field in cls.model_fields.items()]
            unknown = [f"unknown key {k!r}.{_advice(str(k), known)}" for k in table if k not in known]
            if unknown:
                raise ValueError(" ".join(unknown))
        return table


def _advice(key: str, known: Sequence[str]) -> str:
    # Pasted at the end of the file, these fall into whichever table is last.
    if key in ("scenario_files", "scenario_ids", "target_profile"):
        return " Move it to the [canary] table."
    return did_you_mean(key, known)


class ToolSettings(Settings):
    """What every `[tools.NAME]` table has. The four trust properties are described in docs/guard.md."""

    type: str
    public_source: Trust = True
    secret_data: Trust = True
    public_sink: Trust = True
    dangerous_writes: Trust = True
    serves: tuple[Text, ...] = ()
    """On an `mcp` or `http` tool: the capabilities, or patterns of them, that agents may use it for."""


ModelT = TypeVar("ModelT", bound=BaseModel)
SettingsT = TypeVar("SettingsT", bound=Settings)
Table = dict[str, object]


def table_at(document: Table, *key: str) -> Table:
    for part in key:
        child = document.get(part)
        document = child if isinstance(child, dict) else {}
    return document


def parse_table(
    model: type[ModelT],
    table: object,
    *,
    file: Path,
    key: Sequence[str] = (),
    homes: Mapping[str, Sequence[str]] = {},
) -> ModelT:
    """Validate the table at `key`, or raise a `ConfigError` that lists all of its problems.

    `homes` gives the table of any entry that was written elsewhere and merged in.
    """
    try:
        return model.model_validate(table, context={"base": file.parent})
    except ValidationError as invalid:
        problems = []
        for error in invalid.errors():
            message = _REMEDIES.get(error["type"]) or error["msg"].removeprefix("Value error, ")
            home = homes.get(str(error["loc"][0]), key) if error["loc"] else key
            problems.append(problem(file, [*home, *error["loc"]], message))
        raise ConfigError(*problems) from None


def problem(file: Path, key: Sequence[str | int], message: str) -> str:
    """One line of a `ConfigError`, with the key spelt as TOML spells it."""
    dotted = ".".join(str(part) if re.fullmatch(r"[\w-]+", str(part)) else f'"{part}"' for part in key)
    return f"{file}: {dotted}: {message}" if dotted else f"{file}: {message}"


def secrets_in(value: object) -> Iterator[str]:
    """Every `SecretStr` in a settings model, at any depth."""
    if isinstance(value, SecretStr):
        yield value.get_secret_value()
    elif isinstance(value, BaseModel | Mapping):
        for child in dict(value).values():
            yield from secrets_in(child)
    elif isinstance(value, list | tuple):
        for child in value:
            yield from secrets_in(child)
