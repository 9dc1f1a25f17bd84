"""A broken config stops `run` and `sweep`. Under a timer nobody reads their exit code, so it is told as trouble."""

import os
import sys
from collections.abc import Sequence
from contextlib import closing, suppress

import click

from canarium.alerts.delivery import send_waiting
from canarium.alerts.trouble import open_troubles, report_trouble, resolve_unloaded
from canarium.config.document import Config, config_path, load_config
from canarium.config.salvage import named_by_path, renamed, salvage_config
from canarium.errors import ConfigError, StoreError
from canarium.evidence.store import DATABASE
from canarium.runner.assembly import Assembly
from canarium.runner.plans import Plan
from canarium.runner.stores import URL_VARIABLE, store_of

_OF_RUN, _ON = "config of run", " --profile "


def load_or_tell(path: str | None) -> Assembly:
    config = None
    try:
        assembly = click.get_current_context().with_resource(Assembly(config := load_config(path)))
    except ConfigError as error:
        # A pipe cannot be read twice.
        if known := config or (os.path.isfile(config_path(path)) and salvage_config(path)):  # noqa: PTH113
            _tell(known, "config", error, is_loaded=config is not None)
        raise

    def is_gone(key: str) -> bool:
        scenario_ids, _, profile = key.removeprefix(_OF_RUN).partition(_ON)
        return key == "config" or not _is_selected(assembly, scenario_ids.split(), profile)

    resolve_unloaded(assembly.config, is_gone)
    return assembly


def plan_or_tell(assembly: Assembly, scenario_ids: Sequence[str], profile: str | None) -> list[Plan]:
    """Commands that run different scenarios need different secrets, so each has a trouble of its own."""
    key = " ".join([_OF_RUN, *sorted(set(scenario_ids))]) + (f"{_ON}{profile}" if profile else "")
    try:
        plans = assembly.plans(scenario_ids, profile)
    except ConfigError as error:
        if _is_selected(assembly, scenario_ids, profile):  # If not, the mistake is in the command line.
            _tell(assembly.config, key, error, is_loaded=True)
        raise
    resolve_unloaded(assembly.config, lambda other: key in (other, _OF_RUN))
    return plans


def _is_selected(assembly: Assembly, scenario_ids: Sequence[str], profile: str | None) -> bool:
    selected = assembly.targets.get(profile) if profile else assembly.selected
    return selected is not None and set(scenario_ids) <= set(selected)


def _tell(config: Config, key: str, error: ConfigError, *, is_loaded: bool) -> None:
    if not _has_been_used(config):
        return
    is_seen = any(stream and stream.isatty() for stream in (sys.stdout, sys.stderr))
    is_told_by_serve = any(
        trouble.key == "config" for trouble in open_troubles(config if is_loaded else renamed(config, None))
    )
    if not (is_seen or is_told_by_serve):
        report_trouble(
            named_by_path(config), None, key, f"The config cannot be used, so nothing ran.\n{error}"
        )
    if is_loaded:  # A salvaged config has no labels, so it must not route the notices that wait in the store.
        with suppress(ConfigError, StoreError), closing(store_of(config)) as store:
            send_waiting(config, store)


def _has_been_used(config: Config) -> bool:
    return bool(os.environ.get(URL_VARIABLE)) or os.path.exists(config.state_dir / DATABASE)  # noqa: PTH110
