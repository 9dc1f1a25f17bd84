"""What a step's descriptor does when dispatch lets it through."""

import shlex
from typing import TYPE_CHECKING, Any

from pydantic import Field, InstanceOf

from canarium.actions.descriptors import Arguments
from canarium.actions.session import Call
from canarium.actions.tools import mcp
from canarium.actions.tools.mcp_settings import McpTool
from canarium.clients.decoding import decoded
from canarium.config.document import Config
from canarium.errors import InvalidArguments, ProviderError
from canarium.scenario_files.exchanges import Exchange
from canarium.scenario_files.format import Step
from canarium.scenario_files.replies import shown
from canarium.scenario_files.steps import BoundStep
from canarium.scenario_files.templates import (
    Values,
    fill,
    fill_text,
    is_configured,
    is_sent,
    opening_variable,
)

if TYPE_CHECKING:
    from canarium.clients.mcp import ToolResult


class StepArguments(Arguments):
    values: dict[str, Any]
    """The tag, captures and cursor that the step's request uses."""
    page: tuple[str, str] | None = None
    private: dict[str, Any] = Field(exclude=True, repr=False)
    """The values that may be secret, which neither the rule file nor a reviewer is shown."""
    exchange: InstanceOf[Exchange] = Field(exclude=True, repr=False)
    """The handler fills it in, so that a failure also leaves what was sent and what came back."""


def handle(config: Config, bound: BoundStep, writes: bool, call: Call, arguments: StepArguments) -> Exchange:
    values, exchange = arguments.values | arguments.private, arguments.exchange
    if bound.step.call:
        _call(bound, call, values, exchange)
    elif bound.step.run:
        _run(config, bound, call, values, exchange)
    else:
        from canarium.scenario_files.requests import send

        send(bound, call, values, exchange, writes=writes, page=arguments.page)
    return exchange


def _call(bound: BoundStep, call: Call, values: Values, exchange: Exchange) -> None:
    name, arguments = str(bound.step.call), fill(bound.step.arguments, values)
    exchange.request = f"call {name} {shown(arguments or {})}"
    result = call.connect(mcp.connect).call_tool(name, arguments)
    exchange.data = reply_of(result)
    if result.is_error and bound.phase == "verify" and bound.step.within:
        # MCP has no 404, so a tool's error is also how a lagging service says "not yet".
        raise bound.mismatch("The tool kept answering with an error.", result.text)
    result.ok()
    bound.refuse(call.settings(McpTool).error_in(exchange.data), exchange.data, values)


def reply_of(result: "ToolResult") -> Any:
    """What a step's expressions see of an MCP tool's result."""
    if result.structured is not None:
        return result.structured
    # Servers built on FastMCP answer with a list as one text block for each entry.
    texts = result.texts
    entries = [decoded(text) for text in texts] if len(texts) > 1 else []
    if entries and all(isinstance(entry, dict) for entry in entries):
        return entries
    return decoded("\n".join(texts))


def _run(config: Config, bound: BoundStep, call: Call, values: Values, exchange: Exchange) -> None:
    from canarium.clients.command import run_command

    step, argv = bound.step, _argv(bound.step, values)
    env = {
        name: fill_text(value, values) for name, value in (step.env or {}).items() if is_sent(value, values)
    }
    exchange.request = f"run {shlex.join(argv)}"
    finished = run_command(argv, call.deadline, cwd=config.path.parent, env=env)
    exchange.status, exchange.stderr, exchange.data = finished.code, finished.stderr, decoded(finished.stdout)
    exchange.is_missing = finished.code in (step.missing or ())
    if exchange.is_missing or finished.code in (step.status or [0]):
        return
    hint = f"The command ended with code {finished.code}. `canarium run --verbose` shows its output."
    detail = finished.stdout + finished.stderr
    if bound.phase in ("verify", "absent", "login"):
        raise bound.mismatch(hint, detail)
    raise ProviderError(hint, detail=detail)


def _argv(step: Step, values: Values) -> list[str]:
    argv: list[str] = []
    for template in step.run or ():
        word, opening = fill_text(template, values), opening_variable(str(template))
        if opening and not is_configured(opening.name) and word.startswith("-") and "--" not in argv:
            hint = "A captured value starts with '-', so it would be taken for an option. Put '--' before it."
            raise InvalidArguments(hint)
        if "\0" in word:
            raise InvalidArguments("A captured value holds a character that no argument can.")
        argv.append(word)
    return argv
