"""The steps that `draft --try` ran, kept so that their leftovers can be swept whatever becomes of its file."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from canarium.config.document import Config
from canarium.digests import digest
from canarium.errors import ConfigError
from canarium.runner.assembly import Assembly


def kept_steps(config: Config, scenario_id: str) -> Path:
    """A scenario file that holds this draft alone, if the draft was tried and left something open."""
    return config.state_dir / "trials" / f"{scenario_id}.{digest(config.name)}.yaml"


@contextmanager
def with_kept_steps(assembly: Assembly, scenario_id: str) -> Iterator[Assembly]:
    """The installation with those steps, unless the config has a scenario of that ID."""
    config, path = assembly.config, kept_steps(assembly.config, scenario_id)
    with ExitStack() as stack:
        if scenario_id not in assembly.catalog.scenarios and path.is_file():
            canary = config.canary.model_copy(
                update={"scenario_files": (*config.canary.scenario_files, path)}
            )
            with suppress(ConfigError):  # The sweep then says that nothing can remove the item.
                assembly = stack.enter_context(
                    Assembly(replace(config, canary=canary), clock=assembly.store.now)
                )
        yield assembly
