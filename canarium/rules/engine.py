"""Decide proposed actions against a rule file and its live Sources."""

import os
from collections.abc import Collection, Iterator, Mapping
from datetime import UTC, datetime

from pydantic import SecretStr

from canarium.config.yaml_file import YamlFile
from canarium.errors import did_you_mean
from canarium.rules.decision import Decision, Evaluation
from canarium.rules.rule_file import RuleFile
from canarium.rules.sources.live import live_sources


class Rules:
    """A loaded rule file. It holds no connection, needs no closing, and can be shared between threads.

        rules = Rules("actionrail.yaml")
        if "issue_refund" in rules:
            decision = rules.decide("issue_refund", {"order_id": "o-1"}, {"customer_id": "c-1"})

    Raises `ConfigError` if the file is invalid, or a Source that a rule uses cannot be set up. Given
    `known_tools`, it also refuses a rule for any other: a misspelt rule would guard nothing.
    """

    def __init__(
        self, path: str | os.PathLike[str] = "actionrail.yaml", *, known_tools: Collection[str] | None = None
    ) -> None:
        file = YamlFile(path)
        self._rules = RuleFile.read(file)
        if known_tools is not None and (idle := [name for name in self.tools if name not in known_tools]):
            raise file.error((("tools", name), _no_such_tool(name, known_tools)) for name in idle)
        used = {name for tool in self._rules.tools.values() for name in tool.sources}
        self._sources = live_sources(file, self._rules, needed=used)

    @property
    def tools(self) -> list[str]:
        return list(self._rules.tools)

    def private_settings(self) -> Iterator[tuple[str, str]]:
        """The passwords and headers of its Sources, each with its name."""
        for settings in map(vars, self._sources.values()):
            named = [*settings.items(), *settings.get("headers", {}).items()]
            yield from ((name, it.get_secret_value()) for name, it in named if isinstance(it, SecretStr))

    def __contains__(self, tool: object) -> bool:
        return tool in self._rules.tools

    def decide(
        self,
        tool: str,
        args: Mapping[str, object],
        context: Mapping[str, object] | None = None,
        *,
        pass_through: bool = False,
        now: datetime | None = None,
    ) -> Decision:
        """Allow, hold or block one call.

        `args` is what the caller proposes; `context` is what the host knows for itself, such as who is
        calling. A tool without a rule is blocked, or allowed if `pass_through` is set.
        """
        if tool in self:
            moment = (now or datetime.now(UTC)).astimezone(UTC)
            return Evaluation(self._rules, tool, args, context or {}, self._sources, moment).decision()
        if pass_through:
            return Decision("allow", [])
        return Decision("block", ["✗ the rule file has no rule for this tool"])


def _no_such_tool(name: str, known: Collection[str]) -> str:
    advice = did_you_mean(name, known) or " Write an action's ID, or the name under which agents see it."
    return f"no action has this name, so the rule would guard nothing.{advice}"
