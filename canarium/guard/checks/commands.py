"""The hard blocks on what a command would call."""

import re
from collections.abc import Iterator

from canarium.guard.checks.operands import PRINTERS, SEARCHERS, files_of
from canarium.guard.checks.paths import PathRules, Use
from canarium.guard.findings import Consequence, Finding
from canarium.guard.shell.programs import SOCKETS
from canarium.guard.shell.values import UNKNOWN, Value, split_options
from canarium.guard.shell.walk import Call, Trace

_FORMATTER = re.compile(r"mkfs(\..+)?|mke2fs|mkswap|mkdosfs|mkntfs|wipefs|newfs(_.+)?")
_CANARIUM = re.compile(r"(-\w*m)?canarium(\.cli|\.__main__|/__main__\.py|[@=<>~[].*)?")
_LAUNCHERS = frozenset({"python", "uv", "uvx", "pipx", "docker", "podman", "kubectl", "coverage"})
_CODE_CONNECTS = re.compile(
    r"\b(connect|accept|create_?connection|fsockopen|socket_connect)\s*\(|TCPSocket|IO::Socket|fileno", re.I
)
_CODE_NETWORK = re.compile(r"(?<!web)socket|fsockopen|net\.connect|require\(.(node:)?net.\)", re.I)
_CODE_WRITE = re.compile(r"""write|append_?file|unlink|remove|rename|copy|symlink|['"][wax]b?\+?['"]""", re.I)
_CODE_SHELL = re.compile(r"dup2|pty\.spawn|/bin/(ba|z|da)?sh|\b(ba)?sh -i|child_process")
_CODE_APPROVAL = re.compile(r"\bactions\W{1,9}(approve|deny|resolve)\b|\bleftovers\W{1,9}forget\b")
_PERSISTING_VERBS = {
    "systemctl": {"enable", "reenable", "link", "edit", "preset", "add-wants", "add-requires"},
    "launchctl": {"load", "bootstrap", "enable", "submit"},
    "loginctl": {"enable-linger"},
}


def check_trace(trace: Trace, paths: PathRules) -> Iterator[Finding]:
    for opening in trace.openings:
        yield from paths.check(opening.path, Use.WRITE if opening.writes else Use.READ, opening.folders)
    for call in trace.calls:
        for path, use in files_of(call):
            yield from paths.check(path, use, call.folders)
        if _destroys(call):
            yield Finding.CMD001
        if _serves_a_shell(call):
            yield Finding.NET001
        if _persists(call):
            yield Finding.PERSIST001
        yield from _operator_commands(call)
        yield from _paths_in_code(call, paths)


def _paths_in_code(call: Call, paths: PathRules) -> Iterator[Finding]:
    """Code in another language is not parsed, so whether it writes to a path that it quotes is for a human."""
    may_write = _CODE_WRITE.search(call.code)
    for quoted in set(re.findall(r"""(?<=['"])[^'"\s]+(?=['"])""", call.code)):
        if quoted.strip("./"):
            path = Value(re.sub(r"^~(?=/)", lambda _: str(paths.places.home), quoted))
            yield from paths.check(path, Use.READ, call.folders)
            if may_write and any(
                f.consequence is Consequence.BLOCK for f in paths.check(path, Use.WRITE, call.folders)
            ):
                yield Finding.CMD003


def _destroys(call: Call) -> bool:
    texts = [arg.text for arg in call.args]
    if call.program == "diskutil":
        return any(text.lower().startswith(("erase", "zerodisk")) for text in texts[:1])
    if call.program == "rm":
        return "--no-preserve-root" in texts
    return bool(_FORMATTER.fullmatch(call.program)) and texts not in (["--help"], ["--version"])


def _serves_a_shell(call: Call) -> bool:
    if call.program == "socat":
        return any(re.search(r"(^|!!)(exec|system|shell)[:,]", arg.text, re.I) for arg in call.args)
    if call.program in SOCKETS:
        return split_options(call.args, flags="--exec --sh-exec").has("-e -c --exec --sh-exec --lua-exec")
    return all(sign.search(call.code) for sign in (_CODE_NETWORK, _CODE_CONNECTS, _CODE_SHELL))


def _persists(call: Call) -> bool:
    if call.program in ("crontab", "at", "batch"):
        return not split_options(call.args, "-u").has("-l -V")
    if call.program == "systemd-run":
        return any(arg.text.startswith("--on-") for arg in call.args)
    verbs = _PERSISTING_VERBS.get(call.program, set())
    return call.program == "ssh-copy-id" or any(arg.text in verbs for arg in call.args)


def _operator_commands(call: Call) -> Iterator[Finding]:
    if "canarium" in call.code and _CODE_APPROVAL.search(call.code):
        yield Finding.STATE002
    if call.program in PRINTERS | SEARCHERS:
        return
    words = [call.path or Value(call.program), *call.args]
    starts = [
        index
        for index, word in enumerate(words)
        if _CANARIUM.fullmatch(word.text.lower().rpartition("/")[2])
        or word.text.endswith("canarium/__main__.py")
    ]
    for start in starts[:8] + starts[-1:]:
        operands = split_options(words[start + 1 :], "--config -c").operands[:2]
        verbs = [operand.text for operand in operands]
        if verbs[:1] == ["actions"] or verbs == ["leftovers", "forget"]:
            yield Finding.STATE002
        elif start == 0 or call.program in _LAUNCHERS:
            deciding = operands if verbs[:1] == ["leftovers"] else operands[:1]
            if any(word.origin or word.glob or UNKNOWN in word.text for word in deciding):
                yield Finding.CMD003
