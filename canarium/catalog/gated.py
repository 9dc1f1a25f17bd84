"""Whose actions the coverage gate is about."""

import sysconfig
import tomllib
from contextlib import suppress
from importlib import import_module
from importlib.metadata import Distribution, entry_points
from pathlib import Path

from packaging.utils import canonicalize_name

from canarium.actions.specs import ActionSpec
from canarium.catalog.building import build_catalog
from canarium.catalog.plugins import all_plugins
from canarium.config.document import load_config
from canarium.errors import ConfigError, did_you_mean

_NOTHING_OF_ITS_OWN = (
    "This project has no action of its own to gate. Install its plugin (pip install -e .), or name a module "
    "or a config with --action-source."
)


def gated_specs(named: list[str], root: Path) -> tuple[list[ActionSpec], set[str]]:
    """The specs that the named sources own, or else the project at `root`, and the IDs of everyone else's."""
    plugins = all_plugins()
    sources = named or _own_sources(root)
    files = [source for source in sources if source.endswith(".toml")]
    if len(files) > 1:
        raise ConfigError("Name at most one config file as an action source.")
    owners: set[str] = set()
    for source in (source for source in sources if source not in (*files, "canarium")):
        plugin = plugins.get(source) or _module(source, plugins)
        name = next((name for name, known in plugins.items() if known is plugin), source)
        plugins[name] = plugin
        owners.add(name)

    from_code = build_catalog(plugins)
    catalog = build_catalog(plugins, load_config(root / files[0])) if files else from_code
    if "canarium" in sources:
        owners.update(origin for origin in from_code.origins.values() if origin.startswith("canarium."))
    specs = [
        spec
        for spec in catalog.specs.values()
        # An action that only the config brings, or that one of its scenario files takes over, is the config's.
        if (origin := catalog.origins["action", spec.id]) in owners
        or origin != from_code.origins.get(("action", spec.id))
    ]
    if not specs:
        empty = f"{', '.join(named)} contributes no action, so there is nothing to gate."
        raise ConfigError(empty if named else _NOTHING_OF_ITS_OWN)
    return specs, catalog.specs.keys() - {spec.id for spec in specs}


def _module(name: str, plugins: dict[str, object]) -> object:
    try:
        return import_module(name)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise ConfigError(
                f"There is no plugin or module {name!r}.{did_you_mean(name, plugins)}"
            ) from None
        raise ConfigError(
            f"The module {name!r} cannot be imported: {type(error).__name__}: {error}"
        ) from None


def _own_sources(root: Path) -> list[str]:
    """In doubt a plugin counts as the project's: leaving one out would pass its untested actions."""
    project = _project_name(root)
    entries = entry_points(group="canarium")
    own = [entry.name for entry in entries if not (entry.dist and _is_dependency(entry.dist, project))]
    return own + (["canarium.toml"] if (root / "canarium.toml").is_file() else [])


def _is_dependency(package: Distribution, project: str) -> bool:
    """Whether it has another name, and came from a package index."""
    is_installed = Path(str(package.locate_file(""))) == Path(sysconfig.get_path("purelib"))
    return (
        is_installed
        and not package.read_text("direct_url.json")
        and canonicalize_name(package.name) != project
    )


def _project_name(root: Path) -> str:
    with suppress(OSError, ValueError, KeyError):
        return canonicalize_name(
            tomllib.loads((root / "pyproject.toml").read_text("utf-8-sig"))["project"]["name"]
        )
    return ""
