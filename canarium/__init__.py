"""Canarium's public API. Names load on first use, so `import canarium` costs next to nothing."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from canarium.errors import ConfigError as ConfigError

_HOMES = {
    "ConfigError": "errors",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'canarium' has no attribute {name!r}")
    return getattr(import_module(f"canarium.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
