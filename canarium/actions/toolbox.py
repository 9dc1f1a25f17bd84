"""The configured tools, each validated by its type's model when it is first needed."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from pydantic import ValidationError

from canarium.actions.descriptors import HostActionDescriptor
from canarium.actions.registry import Registry
from canarium.actions.tool_secrets import secrets_of
from canarium.config.document import Config
from canarium.config.settings import ToolSettings
from canarium.errors import ConfigError, DeniedByPolicy, InvalidArguments, did_you_mean
from canarium.guard.policy import matches

_GENERIC_TYPES = ("mcp", "http")


class Toolbox:
    def __init__(self, config: Config, catalog: Registry) -> None:
        self._config = config
        self._types = catalog.tool_types
        self._tool_keys = catalog.tool_keys
        self._parsed: dict[str, ToolSettings] = {}

    def __getitem__(self, name: str) -> ToolSettings:
        if name not in self._parsed:
            kind = self.type_of(name)
            if kind not in self._types:
                advice = did_you_mean(kind, self._types) or f" Use one of: {', '.join(sorted(self._types))}."
                message = f"unknown type {kind!r}." if kind else "this key is required."
                raise ConfigError(self._config.problem("tools", name, "type", message=message + advice))
            self._parsed[name] = self._config.section(self._types[kind], "tools", name)
        return self._parsed[name]

    def type_of(self, name: str) -> str:
        return str(self._config.tools[name].get("type", ""))

    def trust(self, name: str) -> ToolSettings:
        """The tool's trust properties, even where the rest of its table is wrong or lacks a secret."""
        with suppress(ConfigError):
            return self[name]
        written = self._config.tools[name]
        with suppress(ValidationError):
            return ToolSettings.model_validate(
                {k: written[k] for k in ToolSettings.model_fields if k in written}
            )
        return ToolSettings(type=self.type_of(name))

    def candidates(self, descriptor: HostActionDescriptor, profiles: Sequence[str]) -> list[str]:
        """The tools that these profiles enable and that could serve the descriptor."""
        return [
            name
            for name in self._config.enabled_tools(*profiles)
            if self.type_of(name) in descriptor.tool_types and descriptor.tool in (None, name)
        ]

    def offered(self, descriptor: HostActionDescriptor, profiles: Sequence[str]) -> list[str]:
        """The candidates that an agent may use. A generic type does not say what is behind it, so the config must."""
        candidates = self.candidates(descriptor, profiles)
        named = [name for name in candidates if descriptor.tool or self._serves(name, descriptor)]
        # With one tool named for Calendar and another for Drive, the second is not meant for Calendar too.
        elsewhere = self._named_by(self._tool_keys) if named else []
        return [
            name
            for name in candidates
            if name in named or not (self.type_of(name) in _GENERIC_TYPES or name in elsewhere)
        ]

    def _serves(self, name: str, descriptor: HostActionDescriptor) -> bool:
        patterns = self._config.tools[name].get("serves")
        if isinstance(patterns, list) and any(matches(str(each), descriptor.id) for each in patterns):
            return True
        return name in self._named_by([descriptor.id])

    def _named_by(self, descriptor_ids: Iterable[str]) -> list[object]:
        """The tools that settings such as `google_drive_server` name for these descriptors."""
        keys = {pair for each in descriptor_ids for pair in self._tool_keys.get(each, ())}
        return [
            self._config.scenario_keys.written(key, scenario_id, profile)
            for scenario_id, key in keys
            for profile in self._config.targets or [""]
        ]

    def choose(
        self,
        descriptor: HostActionDescriptor,
        profiles: Sequence[str],
        wanted: str | None,
        *,
        for_agent: bool = False,
    ) -> str | None:
        """The tool that a call uses, or None if it needs none."""
        if not descriptor.tool_types:
            return None
        wanted = descriptor.tool or wanted
        usable = (self.offered if for_agent else self.candidates)(descriptor, profiles)
        names = [name for name in usable if wanted in (None, name)]
        if not names:
            raise DeniedByPolicy("The profile does not enable the tool that this action needs.")
        if len(names) > 1:
            raise InvalidArguments(
                "The profile enables several tools for this action. Choose one with `tool`."
            )
        return names[0]

    def secrets(self) -> Iterator[str]:
        for name in self._config.tools:
            with suppress(ConfigError, ValueError):
                yield from secrets_of(self[name], self._config.references.values)
