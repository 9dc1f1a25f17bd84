"""One folder per service. Each registers as a plugin does, and imports its client only when it is called."""

from importlib import import_module

from canarium.actions.catalog import installed_plugins
from canarium.errors import ConfigError

BUILT_IN = [
    "canarium.providers.caldav",
    "canarium.providers.google",
    "canarium.providers.linear",
    "canarium.providers.mail",
    "canarium.providers.http",
    "canarium.providers.mcp",
    "canarium.providers.scenario_files",
    "canarium.providers.matrix",
    "canarium.providers.security",
]


def built_in_plugins() -> dict[str, object]:
    return {name: import_module(name) for name in BUILT_IN}


def all_plugins() -> dict[str, object]:
    installed = installed_plugins()
    if taken := installed.keys() & set(BUILT_IN):
        raise ConfigError(*(f"{name}: an installed plugin has a built-in one's name." for name in taken))
    return built_in_plugins() | installed
