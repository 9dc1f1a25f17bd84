"""Canarium's public API. Names load on first use, so `import canarium` costs next to nothing."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from canarium.errors import ConfigError as ConfigError
    from canarium.rules.action_tests import ActionTestError as ActionTestError
    from canarium.rules.action_tests import ActionTestReport as ActionTestReport
    from canarium.rules.action_tests import run_action_tests as run_action_tests
    from canarium.rules.decision import Decision as Decision
    from canarium.rules.engine import Rules as Rules

_HOMES = {
    "ConfigError": "errors",
    "ActionTestError": "rules.action_tests",
    "ActionTestReport": "rules.action_tests",
    "run_action_tests": "rules.action_tests",
    "Decision": "rules.decision",
    "Rules": "rules.engine",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'canarium' has no attribute {name!r}")
    return getattr(import_module(f"canarium.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
