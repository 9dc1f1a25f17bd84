"""From a config and a tool's name to that tool's drafts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from canarium.config.document import Config
from canarium.drafting.coverage import only_ever_failed, sent_by_config
from canarium.drafting.drafts import Draft, Drafter, Status, is_asked_for, slug
from canarium.drafting.installation import assembly_with
from canarium.drafting.operations import Operation
from canarium.drafting.service import operations_of
from canarium.drafting.writing import exists_already, holds
from canarium.errors import ConfigError, did_you_mean


@dataclass(frozen=True)
class Brief:
    """What the user asked for."""

    tool: str
    spec: str | None
    given: Mapping[str, str]
    only: Sequence[str]
    output: Path | None
    profile: str | None
    writes: bool
    tries: bool


@dataclass(frozen=True)
class Survey:
    path: Path
    profile: str
    drafter: Drafter
    drafts: list[Draft]
    covered: dict[Operation, set[str]]
    """What the config's scenarios send already, and which of them do."""
    failing: set[str]
    """Those of them that have only ever failed."""


def survey(config: Config, brief: Brief) -> Survey:
    tool = brief.tool
    usable = [name for name, table in config.tools.items() if table.get("type") in ("http", "mcp")]
    if tool not in usable:
        advice = did_you_mean(tool, usable) or ' Add it, with type = "http" or "mcp".'
        raise ConfigError(
            config.problem("tools", tool, message=f"there is no such HTTP or MCP tool.{advice}")
        )
    path = (brief.output or config.path.with_name(f"{slug(tool)}.scenarios.yaml")).absolute()
    is_taken = brief.writes and (path.exists() or path.is_symlink())
    if is_taken and not brief.tries:
        raise exists_already(path)
    is_adopted = path.exists() and config.canary.lists(path)
    with assembly_with(config, path, is_written=is_adopted and not is_taken) as assembly:
        profiles = [assembly.target(brief.profile)] if brief.profile else list(assembly.targets)
        profile = next((name for name in profiles if tool in config.enabled_tools(name)), "")
        if brief.tries and not profile:
            message = f"--try needs a target that may use {tool!r}. Add it to `tools` in that [profiles.NAME] table."
            raise ConfigError(config.problem("canary", "target_profile", message=message))
        settings = config.run_settings("", profile)
        if clashes := [
            name for name, value in brief.given.items() if str(settings.vars.get(name, value)) != value
        ]:
            raise ConfigError(
                f"--var {clashes[0]}: the config sets it to something else, which would win. Keep one."
            )
        operations = operations_of(assembly, tool, brief.spec, {**brief.given, **settings.vars})
        covered = sent_by_config(assembly, tool, operations)
        failing = only_ever_failed(assembly) if covered else set()
        # The config's own values may come from secrets, so they stay out of the file.
        drafter = Drafter(tool, operations, dict.fromkeys(settings.vars) | dict(brief.given))
        declared = assembly.catalog.declared
        drafts = asked_for = drafter.drafts(brief.only, declared, covered)
    # Whoever looked first may go on to try that file, or some of its drafts.
    if is_taken and not holds(path, drafts):
        drafts = drafter.drafts((), declared, covered)
        if not holds(path, drafts):
            raise exists_already(path)
    if brief.only and not asked_for:
        known = [draft.id for draft in drafter.drafts((), (), ())]
        raise ConfigError(
            f"--only {brief.only[0]}: no new draft has such an ID.{did_you_mean(brief.only[0], known)}"
        )
    return Survey(path, profile, drafter, drafts, covered, failing)


def to_try(drafts: Sequence[Draft], only: Sequence[str]) -> list[Draft]:
    """Those that are asked for and ready, and sensitive ones that are named exactly."""
    asked_for = [d for d in drafts if is_asked_for(d.id, only)]
    return [d for d in asked_for if d.status is Status.READY or (d.id in only and not d.needs)]
