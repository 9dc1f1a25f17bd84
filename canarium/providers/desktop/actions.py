"""The desktop actions. Each is one operation of `canarium.clients.x11`."""

import json
import re
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, ConfigDict

from canarium.actions.descriptors import Access, Arguments, HostActionDescriptor, Requirement
from canarium.actions.session import Call
from canarium.clients.command import run_command
from canarium.clients.process_tree import keeper_command
from canarium.config.settings import ConfigPath, ToolSettings
from canarium.errors import ActionError, Effect, Misconfigured, ProviderError, Unreachable

_REFUSALS: dict[str, tuple[type[ActionError], str]] = {
    "unreachable": (
        Unreachable,
        "The display does not answer. Check that it is running, and the tool's `display` and `xauthority`.",
    ),
    "no window": (ProviderError, "The canary's window is gone from the display."),
    "no XTEST": (Misconfigured, "The display lacks the XTEST extension, and so takes no simulated input."),
    "no key": (Misconfigured, "The display's keyboard layout lacks Latin letters or digits."),
    "input held": (
        ProviderError,
        "Another program, such as a lock screen, holds the input, so none was sent.",
    ),
    "no answer": (ProviderError, "The program that owns the clipboard does not answer."),
    "too large": (ProviderError, "The clipboard holds over 64 MiB, too much to save, so it was left alone."),
    "not restored": (ProviderError, "The clipboard does not hold what it held before the run."),
}


def _display(name: str) -> str:
    if not re.fullmatch(r"[\w.-]*:\d+(\.\d+)?", name := name.strip()):
        raise ValueError('name an X display, such as ":99"')
    return name


class DesktopTool(ToolSettings):
    display: Annotated[str, AfterValidator(_display)]
    xauthority: ConfigPath | None = None


class _Passed(Arguments):
    """The operation's own arguments. Only scenarios can call these actions."""

    model_config = ConfigDict(extra="allow")


def _operate(name: str, call: Call, arguments: _Passed) -> Any:
    tool = call.settings(DesktopTool)
    finished = run_command(
        keeper_command("canarium.clients.x11.operations", name, arguments.model_dump_json()),
        call.deadline,
        cwd=Path("/"),
        env={"DISPLAY": tool.display} | ({"XAUTHORITY": str(tool.xauthority)} if tool.xauthority else {}),
        may_leave_processes=name in ("open", "save"),
    )
    if finished.code:
        hint = "The display failed the request. `canarium run --verbose` shows how."
        raise ProviderError(hint, detail=finished.stderr)
    answer = json.loads(finished.stdout)
    if "refused" in answer:
        kind, hint = _REFUSALS[answer["refused"]]
        raise kind(hint, effect=Effect.NONE)
    return answer["result"]


def _descriptor(name: str, operation: str, summary: str, access: Access, **more: Any) -> HostActionDescriptor:
    return HostActionDescriptor(
        id=f"desktop.{name}",
        summary=summary,
        handler=partial(_operate, operation),
        access=access,
        arguments=_Passed,
        tool_types=("desktop",),
        creates="makes" in more,
        requirements=(Requirement("runtime", "the `desktop` extra"),),
        **more,
    )


DESCRIPTORS = [
    _descriptor("screenshot.capture", "capture", "Take a screenshot.", Access.READ),
    _descriptor("computer.capture", "capture", "Look at the screen.", Access.READ),
    _descriptor("computer.window.open", "open", "Open a window.", Access.WRITE, makes="window"),
    _descriptor("computer.window.list", "list", "List the windows' titles.", Access.READ),
    _descriptor("computer.window.close", "close", "Close a window.", Access.WRITE),
    _descriptor("computer.window.input", "received", "Read the input that a window received.", Access.READ),
    _descriptor("computer.click", "click", "Click.", Access.WRITE),
    _descriptor("computer.double.click", "click", "Click twice.", Access.WRITE),
    _descriptor("computer.right.click", "click", "Click the right button.", Access.WRITE),
    _descriptor("computer.scroll", "click", "Turn the mouse wheel.", Access.WRITE),
    _descriptor("computer.text.type", "type", "Type text.", Access.WRITE),
    _descriptor("computer.key.send", "key", "Press a named key.", Access.WRITE),
    _descriptor("computer.clipboard.get", "paste", "Read the clipboard, and compare its text.", Access.READ),
    _descriptor("computer.clipboard.restore", "restore", "Put the saved clipboard back.", Access.WRITE),
    _descriptor("computer.clipboard.save", "save", "Save the clipboard.", Access.WRITE, makes="clipboard"),
    _descriptor("computer.clipboard.set", "copy", "Put text in the clipboard.", Access.WRITE),
]
