"""Parse `canarium.toml`. Tools' and scenarios' own keys are validated later, by their plugins' models."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, ConfigDict, Field, JsonValue, SecretStr, model_validator

from canarium.config.cron import checked_cron
from canarium.config.files import expanded
from canarium.config.notify import Notify
from canarium.config.references import Key, References
from canarium.config.scenario_keys import ScenarioKeys
from canarium.config.settings import (
    ConfigPath,
    Duration,
    Port,
    ServiceUrl,
    Settings,
    SettingsT,
    Table,
    Text,
    parse_table,
    problem,
    table_at,
)
from canarium.config.toml_file import read_toml
from canarium.errors import ConfigError, did_you_mean
from canarium.ports import is_loopback


def _timezone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        raise ValueError('name an IANA time zone, such as "Europe/Paris"') from None


def _token(token: SecretStr) -> SecretStr:
    text = token.get_secret_value().strip()
    if not (32 <= len(text) <= 1024 and text.isascii() and text.isprintable()):
        raise ValueError("use 32 to 1024 ASCII characters; `openssl rand -hex 32` makes such a token")
    return SecretStr(text)


def _retention(seconds: float) -> float:
    # A bare `retention = 90`, meant as days, would delete nearly all history.
    if seconds < 86400:
        raise ValueError('keep runs for a day at least, and give the unit, as in "90d"')
    return seconds


def _labels(labels: dict[str, str]) -> dict[str, str]:
    if taken := [name for name in labels if name in ("profile", "scenario", "kind")]:
        raise ValueError(f"every notice has {taken[0]!r} already; give the label another name")
    return labels


def _public_url(url: str) -> str:
    if "?" in url or "#" in url:
        raise ValueError("write the address of the front page, without ? or #")
    return url.rstrip("/")


class AlertSettings(Settings):
    """The scenario keys that decide who is told, and when. They change nothing about a run."""

    alert_after: Annotated[int, Field(ge=1)] = 1
    recover_after: Annotated[int, Field(ge=1)] = 1
    remind_every: Annotated[Duration, Field(gt=0)] | None = None
    slow_after: Annotated[Duration, Field(gt=0)] | None = None
    stale_after: Annotated[Duration, Field(gt=0)] = 7 * 86400
    labels: Annotated[dict[Text, str], AfterValidator(_labels)] = Field(default_factory=dict)
    runbook: Text | None = None


class Bindings(Settings):
    """The scenario keys that let one scenario serve several targets."""

    vars: dict[Text, JsonValue] = Field(default_factory=dict, repr=False)
    tools: dict[Text, Text] = Field(default_factory=dict)
    """For a tool that the scenario names, the one that stands in for it."""


class RunSettings(AlertSettings, Bindings):
    """The keys that every scenario has: in its own table, in its target's, or in `[canary]`."""

    schedule: Annotated[str, AfterValidator(checked_cron)] = "0 5 * * *"
    timezone: Annotated[str, AfterValidator(_timezone)] = "UTC"
    timeout: Annotated[Duration, Field(gt=0)] = 300
    cleanup_timeout: Annotated[Duration, Field(gt=0)] = 300
    cleanup_attempts: Annotated[int, Field(ge=1, le=20)] = 4
    settle: Duration = 3600
    max_leftovers: Annotated[int, Field(ge=1)] = 20
    tool: Text | None = None


class TargetTable(Settings):
    """`[canary.targets.PROFILE]`. Its other keys are scenario keys, as in `[canary]`."""

    model_config = ConfigDict(extra="allow")

    scenario_ids: tuple[Text, ...] | None = None
    scenarios: dict[str, Table] = Field(default_factory=dict)


class CanaryTable(Settings):
    """`[canary]`. Its other keys are `RunSettings` and the scenarios' own settings."""

    model_config = ConfigDict(extra="allow")

    name: Text | None = None
    enabled: bool = False
    target_profile: Text | None = None
    scenario_ids: tuple[Text, ...] = ()
    scenario_files: tuple[ConfigPath, ...] = ()
    scenarios: dict[str, Table] = Field(default_factory=dict)
    targets: dict[Text, TargetTable] = Field(default_factory=dict)
    retention: Annotated[Duration, AfterValidator(_retention)] | None = None
    heartbeat_url: SecretStr | None = None
    """As written, perhaps with a reference unfilled. `Config.heartbeat_url` is the checked one."""

    def lists(self, scenario_file: Path) -> bool:
        return scenario_file.resolve() in {file.resolve() for file in self.scenario_files}


class CapabilityRule(Settings):
    """A table with a `decision`, or the decision alone."""

    decision: Literal["allow", "needs_human", "deny"]

    @model_validator(mode="before")
    @classmethod
    def _from_word(cls, rule: object) -> object:
        return {"decision": rule} if isinstance(rule, str) else rule


class GuardTable(Settings):
    """`[guard]`. The guard validates each inner table when it first needs it."""

    rule_file: ConfigPath | None = None
    approval_expiry: Annotated[Duration, Field(gt=0)] = 900
    call_timeout: Annotated[Duration, Field(gt=0)] = 120
    cop: Table | None = Field(default=None, repr=False)
    gateway: Table = Field(default_factory=dict)
    packages: Table = Field(default_factory=dict, repr=False)


class _Heartbeat(Settings):
    heartbeat_url: ServiceUrl


class Profile(Settings):
    tools: tuple[Text, ...] = ()
    includes: tuple[Text, ...] = ()
    capabilities: dict[str, CapabilityRule] = Field(default_factory=dict)
    contains_secrets: bool = False
    cop_active: bool | None = None


class Workspace(Settings):
    profiles: tuple[Text, ...] = ()
    linear_project: Text | None = None
    context: dict[str, str | bool | int | float | list[str | int]] = Field(default_factory=dict)
    """What a rule file's `ctx` can name."""


class _Links(Settings):
    public_url: Annotated[ServiceUrl, AfterValidator(_public_url)] | None = None


class Server(_Links):
    host: Text = "127.0.0.1"
    port: Port = 8484
    prefect_port: Port = 4200
    prefect_public_url: Annotated[ServiceUrl, AfterValidator(_public_url)] | None = None
    token: Annotated[SecretStr, AfterValidator(_token)] | None = None

    @model_validator(mode="after")
    def _closed_to_strangers(self) -> "Server":
        if self.token is None and not is_loopback(self.host):
            raise ValueError(f"listening on {self.host!r} needs a token. Add `token`, or use 127.0.0.1.")
        return self


class _Document(Settings):
    canary: CanaryTable = Field(default_factory=CanaryTable)
    profiles: dict[str, Profile] = Field(default_factory=dict)
    workspaces: dict[str, Workspace] = Field(default_factory=dict)
    guard: GuardTable = Field(default_factory=GuardTable)
    # These hold secrets, so each is parsed only by a command that needs it: see `Config.section`.
    tools: dict[str, Table] = Field(default_factory=dict)
    notify: Table = Field(default_factory=dict)
    server: Table = Field(default_factory=dict)


@dataclass(frozen=True)
class Config:
    path: Path
    canary: CanaryTable
    profiles: dict[str, Profile]
    workspaces: dict[str, Workspace]
    tools: dict[str, Table] = field(repr=False)
    written: Table = field(repr=False)
    """The document before its references were filled in."""
    filled: Table = field(repr=False)
    references: References = field(repr=False)
    guard: GuardTable = field(default_factory=GuardTable)

    @property
    def name(self) -> str:
        """Whose the evidence, leftovers and notices are, in a store that several configs share."""
        return self.canary.name or self.path.stem

    @property
    def secret_files(self) -> tuple[Path, ...]:
        """Those that it reads with `${file:…}`, and those that a tool signs in with."""
        named = (table.get(key) for table in self.tools.values() for key in ("credentials_file", "key_file"))
        own = (self.path.parent / expanded(name) for name in named if isinstance(name, str))
        return (*self.references.files, *own)

    @property
    def state_dir(self) -> Path:
        given = os.environ.get("CANARIUM_STATE_DIR")
        return self.path.parent / expanded(given or ".canarium")

    @property
    def notify(self) -> Notify:
        return self.section(Notify, "notify")

    @property
    def server(self) -> Server:
        return self.section(Server, "server")

    @property
    def public_url(self) -> str | None:
        """Where people reach the pages, with no slash at the end. A process needs no `token` to learn it."""
        return self._one_key(_Links, "server", "public_url").public_url

    @cached_property
    def targets(self) -> dict[str, tuple[str, ...]]:
        """Each target's profile and the scenarios that are selected on it, the first target first."""
        canary = self.canary
        tables = ({canary.target_profile: TargetTable()} if canary.target_profile else {}) | canary.targets
        return {
            profile: tuple(
                dict.fromkeys(canary.scenario_ids if own.scenario_ids is None else own.scenario_ids)
            )
            for profile, own in tables.items()
        }

    @cached_property
    def scenario_keys(self) -> ScenarioKeys:
        return ScenarioKeys(self.path, self.filled, CanaryTable.model_fields)

    def run_settings(self, scenario_id: str, profile: str) -> RunSettings:
        """The keys that every scenario has, merged. It answers for a scenario or profile that is gone, too."""
        return self.scenario_keys.merged(RunSettings, scenario_id, profile)

    @property
    def heartbeat_url(self) -> SecretStr | None:
        if self.canary.heartbeat_url is None:
            return None
        return SecretStr(self._one_key(_Heartbeat, "canary", "heartbeat_url").heartbeat_url)

    def section(self, model: type[SettingsT], *key: str) -> SettingsT:
        """Validate the table at `key`, once all of its references are known to be filled."""
        if unresolved := self.references.problems(*key):
            raise ConfigError(*unresolved)
        return parse_table(model, table_at(self.filled, *key), file=self.path, key=key)

    def included(self, *profiles: str) -> list[str]:
        """These profiles and all that they include, each once."""
        found = list(dict.fromkeys(profiles))
        for name in found:
            found += [other for other in dict.fromkeys(self.profiles[name].includes) if other not in found]
        return found

    def enabled_tools(self, *profiles: str) -> list[str]:
        return list(dict.fromkeys(t for name in self.included(*profiles) for t in self.profiles[name].tools))

    def problem(self, *key: str, message: str) -> str:
        return problem(self.path, key, message)

    def _one_key(self, model: type[SettingsT], table: str, key: str) -> SettingsT:
        """As `section`, without needing the secrets in the table's other keys."""
        if unresolved := self.references.problems(table, key):
            raise ConfigError(*unresolved)
        return parse_table(model, {key: table_at(self.filled, table).get(key)}, file=self.path, key=[table])


def config_path(given: str | Path | None = None) -> Path:
    return expanded(given or os.environ.get("CANARIUM_CONFIG") or "canarium.toml").absolute()


def load_config(given: str | Path | None = None, *, excerpt: Callable[[str], str] = str) -> Config:
    path = config_path(given)
    written = read_toml(path, excerpt)
    references = References(path)
    filled = {name: references.fill(value, (name,)) for name, value in written.items()}
    if unresolved := [text for key, text in references.unresolved.items() if _is_always_needed(key)]:
        raise ConfigError(*unresolved)
    document = parse_table(_Document, filled, file=path)
    if dangling := _dangling_names(document, path):
        raise ConfigError(*dangling)
    return Config(
        path,
        document.canary,
        document.profiles,
        document.workspaces,
        document.tools,
        written,
        filled,
        references,
        guard=document.guard,
    )


def _is_always_needed(key: Key) -> bool:
    """The other keys may hold secrets, which only the commands that use them must have."""
    if key[0] == "canary":
        return key[1:] != ("heartbeat_url",) and "vars" not in key[:-1]
    return key[0] in ("profiles", "workspaces") or key[:2] == ("guard", "rule_file")


def _dangling_names(document: _Document, path: Path) -> list[str]:
    uses: list[tuple[tuple[str, ...], str, str]] = []
    if document.canary.target_profile:
        uses.append((("canary", "target_profile"), "profiles", document.canary.target_profile))
    uses += [(("canary", "targets", name), "profiles", name) for name in document.canary.targets]
    for name, profile in document.profiles.items():
        uses += [(("profiles", name, "tools"), "tools", tool) for tool in profile.tools]
        uses += [(("profiles", name, "includes"), "profiles", other) for other in profile.includes]
    for name, workspace in document.workspaces.items():
        uses += [(("workspaces", name, "profiles"), "profiles", other) for other in workspace.profiles]

    problems = []
    for key, kind, name in uses:
        known = getattr(document, kind)
        if name not in known:
            advice = did_you_mean(name, known) or " Add it."
            if "." in name and name.split(".")[0] in known:
                advice = " A name with a dot needs those quotes."
            problems.append(problem(path, key, f'there is no [{kind}."{name}"] table.{advice}'))
    return problems
