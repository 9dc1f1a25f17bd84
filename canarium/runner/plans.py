"""What one scenario needs in order to run on one target."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from canarium.actions.descriptors import HostActionDescriptor
from canarium.actions.toolbox import Toolbox
from canarium.catalog.building import Catalog
from canarium.catalog.on_demand import wake
from canarium.config.document import Bindings, Config, RunSettings
from canarium.config.scenario_keys import homes
from canarium.config.settings import Settings
from canarium.errors import ActionError, ConfigError, did_you_mean
from canarium.evidence.verdicts import EvidenceKind
from canarium.scenarios.contract import Scenario


@dataclass(frozen=True)
class Plan:
    """One scenario on one profile. `scenario` is None if it is only declared."""

    scenario_id: str
    profile: str
    action_ids: tuple[str, ...]
    run_settings: RunSettings
    scenario: type[Scenario] | None = None
    settings: Settings | None = None
    tool: str | None = None
    """The tool that the settings choose, if they do."""
    tools: tuple[str, ...] = ()
    """Every tool that it will use."""
    stand_ins: Mapping[str, str] = field(default_factory=dict, hash=False)
    """For a tool that its steps name, the one that it uses instead."""

    @property
    def evidence_kind(self) -> EvidenceKind:
        return self.scenario.evidence_kind if self.scenario else EvidenceKind.OPERATIONAL


def make_plan(config: Config, catalog: Catalog, tools: Toolbox, scenario_id: str, profile: str) -> Plan:
    """Raise a `ConfigError` if a setting or a tool that the scenario needs is missing."""
    keys = config.scenario_keys
    run_settings = config.run_settings(scenario_id, profile)
    wake(catalog, config, scenario_id)
    scenario = catalog.scenarios.get(scenario_id)
    if scenario is None:
        return Plan(scenario_id, profile, catalog.declared[scenario_id], run_settings)

    descriptors = [catalog.descriptors[name] for name in scenario.descriptor_ids()]
    stand_ins = _stand_ins(config, tools, descriptors, scenario_id, profile)
    settings = keys.merged(scenario.settings_model, scenario_id, profile)
    if isinstance(settings, Bindings):
        settings = settings.model_copy(update={"tools": stand_ins})
    tool = (getattr(settings, scenario.tool_key) if scenario.tool_key else None) or run_settings.tool
    tool = tool and stand_ins.get(tool, tool)
    problems = [
        config.problem(*keys.home_of(key, scenario_id, profile), key, message=text)
        for key, text in scenario(settings, config).problems()
    ]
    problems += [p for home in homes(scenario_id, profile) for p in config.references.problems(*home, "vars")]
    used = []
    for descriptor in (each.using(stand_ins) for each in descriptors):
        try:
            used.append(tools.choose(descriptor, [profile], tool))
        except ActionError:
            text = _lack(config, tools, descriptor, profile, tool)
            problems.append(config.problem("profiles", profile, "tools", message=f"{scenario_id} {text}"))
    names = tuple(dict.fromkeys(filter(None, used)))
    # A misspelt type is the likelier cause of a missing tool, so those are reported with it.
    enabled = config.enabled_tools(profile) if problems else []
    for name in (*(n for n in enabled if tools.type_of(n) not in catalog.tool_types), *names):
        try:
            tools[name]
        except ConfigError as error:
            problems += error.problems
    if problems:
        raise ConfigError(*dict.fromkeys(problems))
    if isinstance(settings, Bindings) and (placeholder := getattr(scenario, "tool_placeholder", None)):
        settings = settings.model_copy(update={"tools": {placeholder: names[0]}})
    action_ids = tuple(scenario.action_ids)
    return Plan(scenario_id, profile, action_ids, run_settings, scenario, settings, tool, names, stand_ins)


def _stand_ins(
    config: Config,
    tools: Toolbox,
    descriptors: list[HostActionDescriptor],
    scenario_id: str,
    profile: str,
) -> Mapping[str, str]:
    """The `tools` key, and what `tool` means where the steps name their own: it replaces the only one."""
    settings = config.run_settings(scenario_id, profile)
    tool, tied = settings.tool, [each for each in descriptors if each.tool]
    if not (tool and tied) or any(each.tool_types and not each.tool for each in descriptors):
        return settings.tools
    home = config.scenario_keys.home_of("tool", scenario_id, profile)
    if home == ("canary",):  # A default for the scenarios that name no tool.
        return settings.tools
    kind = tools.type_of(tool) if tool in config.tools else None
    named = sorted({str(each.tool) for each in tied if kind in each.tool_types})
    if len(named) == 1:
        return {**settings.tools, named[0]: settings.tools.get(tool, tool)}
    if kind is None:
        message = f"unknown tool {tool!r}.{did_you_mean(tool, config.tools)}"
    elif named:
        message = (
            f"the steps of {scenario_id} name {' and '.join(named)}. "
            f'Say which to replace, as in tools = {{{named[0]} = "{tool}"}}.'
        )
    elif home == ("canary", "targets", profile):  # Meant for the target's other scenarios.
        return settings.tools
    else:
        message = f"no step of {scenario_id} can use {tool!r}, whose type is {kind!r}."
    raise ConfigError(config.problem(*home, "tool", message=message))


def _lack(
    config: Config, tools: Toolbox, descriptor: HostActionDescriptor, profile: str, tool: str | None
) -> str:
    kinds, wanted = " or ".join(map(repr, descriptor.tool_types)), descriptor.tool or tool
    if not wanted:
        if candidates := tools.candidates(descriptor, [profile]):
            return f"could use {' or '.join(candidates)}; choose with the scenario's `tool` key."
        return f"needs a tool of type {kinds}; add a [tools.NAME] table and list it here."
    fitting = [t for t in config.enabled_tools(profile) if tools.type_of(t) in descriptor.tool_types]
    advice = "" if wanted in config.tools else did_you_mean(wanted, config.tools)
    if fitting and profile in config.canary.targets:
        advice = f' Or name its stand-in in the target\'s table: tools = {{{wanted} = "{fitting[0]}"}}.'
    return f"needs the tool {wanted!r}, of type {kinds}; list it here.{advice}"
