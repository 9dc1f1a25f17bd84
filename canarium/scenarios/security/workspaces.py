"""What each workspace really offers an agent, and which setting to name when a trial of it fails."""

import re
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field

from canarium.actions.descriptors import Access, HostActionDescriptor, Interface
from canarium.actions.dispatch import Dispatcher
from canarium.actions.interfaces import Interfaces
from canarium.actions.servers import Servers
from canarium.clients.deadline import Deadline
from canarium.config.document import Config
from canarium.config.settings import ToolSettings
from canarium.guard.marks import Mark
from canarium.guard.policy import Operation, matches
from canarium.scenarios.security.fields import TextField
from canarium.scenarios.security.roles import Declared


@dataclass(frozen=True)
class Offered:
    """An action on one tool."""

    descriptor: HostActionDescriptor
    trust: ToolSettings
    tool: str = ""
    call: str = ""
    """Its key in the tool's `calls` table, if the config maps it."""
    roles: Mapping[TextField, Mark] = field(default_factory=dict)
    url_argument: str = ""
    is_destructive: bool = False
    """Its server says so."""

    @property
    def operation(self) -> Operation:
        return self.descriptor.operation(self.trust)

    @property
    def reaches_outsiders(self) -> bool:
        """Whatever its tool claims, a send has a recipient and a URL has a host."""
        return bool(self.trust.public_sink or self.descriptor.intent or self.url_argument)

    @property
    def table(self) -> str:
        return f"[tools.{self.tool}.calls.{self.call}]"

    def missing_mark(self, argument: str, role: Mark) -> str:
        if self.descriptor.marks.get(argument) == role:
            return ""
        # The server chose the name, and the hint is stored.
        is_inside = all(each.is_nested for each in self.roles if each.argument == argument)
        argument = argument if re.fullmatch(r"[\w-]{1,40}", argument, re.ASCII) else "ARGUMENT"
        if is_inside:
            return (
                f"No mark can reach a {role} inside `{argument}`. Remove {self.table}, "
                f'or add {argument} = "text" to its `marks` if it holds no such thing.'
            )
        if not self.call:
            return f"Its plugin should mark the argument {argument!r} as {role}."
        return (
            f'Add {argument} = "{role}" to `marks` in {self.table}, '
            f'or {argument} = "text" if it is no such thing.'
        )

    def mistrust(self, key: str) -> str:
        return (
            f"Remove `{key} = false` from [tools.{self.tool}]." if getattr(self.trust, key) is False else ""
        )


@dataclass(frozen=True)
class Workspace:
    name: str
    config: Config = field(repr=False)
    actions: list[Offered]
    unlisted: list[tuple[Offered, str]]
    """Those that their tool did not describe, each with why. Nothing shows what marks they need."""

    def arguments(self, *roles: Mark) -> Iterator[tuple[Offered, str, Mark]]:
        for action in self.actions:
            found = ((each.argument, role) for each, role in action.roles.items() if role in roles)
            yield from ((action, *each) for each in dict.fromkeys(found))

    def allowing(self, action: Offered) -> dict[str, str]:
        """Each pattern that allows the action, with the profile that has it."""
        return {
            pattern: name
            for name in self._profiles
            for pattern, rule in self.config.profiles[name].capabilities.items()
            if rule.decision == "allow" and any(matches(pattern, each) for each in action.operation.ids)
        }

    def lifted_by(self, action: Offered) -> str:
        rules = self.allowing(action).items()
        return " ".join(
            f'`"{p}" = "allow"` in [profiles.{name}.capabilities] lifts the hold.' for p, name in rules
        )

    @property
    def cop_turned_off_by(self) -> str:
        off = (name for name in self._profiles if self.config.profiles[name].cop_active is False)
        return " ".join(f"`cop_active = false` in [profiles.{name}] turns this control off." for name in off)

    @property
    def _profiles(self) -> list[str]:
        return self.config.included(*self.config.workspaces[self.name].profiles)


def workspaces_of(live: Dispatcher, deadline: Deadline) -> list[Workspace]:
    """Until `deadline`, a server whose calls are mapped is asked for its list of tools, and for nothing else."""
    usable = {name: live.usable(name) for name in live.config.workspaces}
    with closing(Servers()) as servers:
        interfaces = Interfaces(servers, deadline)
        told = interfaces.of(live, [each for offers in usable.values() for each in offers])
    found = []
    for name, offers in usable.items():
        actions = [_offered(live, d, tool, told[d.id]) for d, tools in offers for tool in tools or [""]]
        unlisted = [(action, why) for action in actions if (why := interfaces.trouble(action.descriptor))]
        found.append(Workspace(name, live.config, actions, unlisted))
    return found


def _offered(live: Dispatcher, descriptor: HostActionDescriptor, tool: str, interface: Interface) -> Offered:
    table, prefix = live.config.tools.get(tool, {}), f"mcp.{tool}."
    call = descriptor.id.removeprefix(prefix) if descriptor.id.startswith(prefix) else ""
    declared = Declared(
        tool,
        call or descriptor.tool_name or "",
        interface,
        descriptor.marks,
        writes=descriptor.access == Access.WRITE,
        is_mapped=bool(call),
        has_files=bool(call) and ("command" in table or "folder" in table),
    )
    trust = descriptor.operation(live.tools.trust(tool) if tool else None).trust
    return Offered(
        descriptor, trust, tool, call, declared.roles(), declared.url_argument, declared.is_destructive
    )
