"""Config, catalog, dispatch and store, put together."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Self
from urllib.parse import unquote, urlsplit

from canarium.actions.dispatch import Dispatcher
from canarium.actions.names import ActionNames
from canarium.actions.tool_secrets import secrets_among
from canarium.actions.toolbox import Toolbox
from canarium.alerts.destinations import destinations
from canarium.catalog.building import build_catalog
from canarium.catalog.plugins import all_plugins
from canarium.config.document import Config, RunSettings, load_config
from canarium.config.settings import secrets_in
from canarium.errors import ConfigError, did_you_mean
from canarium.evidence.store import Clock, utc_now
from canarium.guard.masking import mask_fully
from canarium.guard.screening import Guard
from canarium.runner.names import unknown_names
from canarium.runner.plans import Plan, make_plan
from canarium.runner.stores import URL_VARIABLE, store_of
from canarium.runner.tracing import check_tracing


class Assembly:
    """One Canarium installation. Building it touches neither the network nor the disk."""

    def __init__(
        self,
        config: Config,
        *,
        plugins: Mapping[str, object] = {},
        clock: Clock = utc_now,
        for_agents: bool = False,
    ) -> None:
        """`for_agents` leaves out the scenario files, so that a mistake in one stops no agent. It runs no canary."""
        self.config = config
        unloaded = config.canary.scenario_files if for_agents else ()
        loaded = replace(config, canary=config.canary.model_copy(update={"scenario_files": ()}))
        self.catalog = build_catalog(all_plugins() | dict(plugins), loaded if unloaded else config)
        names = ActionNames(self.catalog, unloaded)
        if problems := [
            *([] if for_agents else unknown_names(config, self.catalog)),
            *names.idle_patterns(config),
        ]:
            raise ConfigError(*problems)
        self.store = store_of(config, None if unloaded else self.catalog, clock)
        self.tools = Toolbox(config, self.catalog)
        self.guard = Guard(config, lambda: self.secrets, names)
        self.dispatcher = Dispatcher(config, self.catalog, self.tools, self.store, self.guard)
        self.targets = config.targets
        """Each target's profile, and the scenarios that are selected on it."""
        self.profile = next(iter(self.targets), "")
        """The first target."""
        self.pairs = [(name, profile) for profile, names in self.targets.items() for name in names]
        """Every selected scenario, with each profile that it runs on."""
        self.selected = tuple(dict.fromkeys(name for name, _ in self.pairs))
        """The scenarios that are selected on some target."""
        self._watched = frozenset(self.pairs)

    @classmethod
    def load(cls, path: str | Path | None = None) -> Self:
        return cls(load_config(path))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.store.close()

    def is_watched(self, scenario_id: str, profile: str) -> bool:
        """Whether trouble here is worth an alarm: the profile is a target that selects the scenario."""
        return (scenario_id, profile) in self._watched

    def target(self, profile: str) -> str:
        """A profile that the user named, once it is known to be a target."""
        if profile not in self.targets:
            advice = (
                did_you_mean(profile, self.targets)
                or f" The targets are: {', '.join(self.targets) or 'none'}."
            )
            raise ConfigError(f"{profile!r} is not a target.{advice}")
        return profile

    def settings(self, scenario_id: str, profile: str) -> RunSettings:
        return self.config.run_settings(scenario_id, profile)

    def plan(self, scenario_id: str, profile: str | None = None) -> Plan:
        self._must_be_declared(scenario_id)
        return make_plan(self.config, self.catalog, self.tools, scenario_id, profile or self.profile)

    def plans(self, scenario_ids: Iterable[str] = (), profile: str | None = None) -> list[Plan]:
        """A plan for each selected pair, or each of these scenarios or this target, if none lacks anything."""
        wanted, plans = list(dict.fromkeys(scenario_ids)), []
        profiles = list(self.targets) if profile is None else [self.target(profile)]
        own = self.config.canary.targets.get(profile or "")
        home = ("canary", "targets", str(profile)) if own and own.scenario_ids is not None else ("canary",)

        def refusal(message: str) -> ConfigError:
            return ConfigError(self.config.problem(*home, "scenario_ids", message=message))

        def add(scenario_id: str) -> None:
            self._must_be_declared(scenario_id)
            if not (where := [each for each in profiles if self.is_watched(scenario_id, each)]):
                raise refusal(f"{scenario_id} is not selected; add it here to let it run.")
            _all_of(partial(add_pair, scenario_id, each) for each in where)

        def add_pair(scenario_id: str, profile: str) -> None:
            plans.append(self.plan(scenario_id, profile))

        wanted = wanted or list(self.selected if profile is None else self.targets[profile])
        if not wanted:
            raise refusal(
                "select a scenario to run, by listing its ID here. `canarium scenarios` shows the IDs."
            )
        _all_of([*(partial(add, name) for name in wanted), partial(destinations, self.config)])
        return plans

    def check(self, profile: str | None = None) -> None:
        """Raise a `ConfigError` with everything that can be found wrong offline.

        Given a target, it leaves out the others' scenarios and tools, whose secrets may not be at hand.
        """
        canary = self.config.canary
        # Between them, these pairs bring out every value that is written, whether or not it is used.
        written = [(name, "") for name in ("", *canary.scenarios)]
        written += [(name, on) for on, t in canary.targets.items() for name in ("", *t.scenarios)]
        _all_of(
            [
                partial(self._selected_plans, profile),
                *(partial(self.settings, *pair) for pair in written),
                *(partial(self.tools.__getitem__, name) for name in self._tool_names(profile)),
                lambda: self.config.notify,
                lambda: self.config.server,
                lambda: self.config.heartbeat_url,
                self.guard.check,
                check_tracing,
            ]
        )

    def warnings(self, profile: str | None = None) -> Iterator[str]:
        """What looks wrong in a config that has passed `check`."""
        for plan in self._selected_plans(profile):
            yield from plan.scenario(plan.settings, self.config).warnings() if plan.scenario else ()
        # Not an error: `canarium login` writes one such file, and the machine that runs may have others.
        for name in self._tool_names(profile):
            for key, path in self.tools[name]:
                if isinstance(path, Path) and not os.path.exists(path):  # noqa: PTH110 - it never raises.
                    yield self.config.problem(
                        "tools", name, key, message=f"there is no {path} on this machine."
                    )

    @cached_property
    def secrets(self) -> frozenset[str]:
        found = set(self.tools.secrets())
        for section in ("notify", "server", "heartbeat_url"):
            with suppress(ConfigError):
                found.update(secrets_in(getattr(self.config, section)))
        with suppress(ConfigError):
            found.update(secrets_in(self.guard.cop_settings))
        with suppress(ConfigError):
            if self.config.guard.rule_file:
                found.update(secrets_among(self.guard.rules.private_settings()))
        with suppress(ValueError):
            password = urlsplit(os.environ.get(URL_VARIABLE, "")).password or ""
            found.update(secrets_among([("password", unquote(password))]))
        return frozenset(found)

    def masked(self, text: str) -> str:
        """Provider text, fit for a terminal. Anything that came from the environment or a file is hidden."""
        return mask_fully(text, self.secrets | self.config.references.values)

    def _selected_plans(self, profile: str | None) -> list[Plan]:
        selected = self.selected if profile is None else self.targets[self.target(profile)]
        return self.plans((), profile) if selected else []

    def _tool_names(self, profile: str | None) -> Iterable[str]:
        return self.config.tools if profile is None else self.config.enabled_tools(self.target(profile))

    def _must_be_declared(self, scenario_id: str) -> None:
        if scenario_id not in self.catalog.declared:
            advice = did_you_mean(scenario_id, self.catalog.declared)
            raise ConfigError(f"Unknown scenario {scenario_id!r}.{advice}")


def _all_of(checks: Iterable[Callable[[], object]]) -> None:
    problems: list[str] = []
    for check in checks:
        try:
            check()
        except ConfigError as error:
            problems += error.problems
    if problems:
        raise ConfigError(*dict.fromkeys(problems))
