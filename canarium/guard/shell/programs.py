"""What some programs print, and where shells and interpreters take their code from."""

import base64
import re
from collections.abc import Sequence

from canarium.guard.shell.values import UNKNOWN, Origin, Value, joined, split_options
from canarium.guard.shell.words import unescape

SHELLS = frozenset({"sh", "bash", "rbash", "dash", "zsh", "ksh", "mksh", "ash", "fish", "csh", "tcsh"})
DOWNLOADERS = frozenset({"curl", "wget", "fetch", "http", "https", "xh", "aria2c", "lwp-request"})
SOCKETS = frozenset({"nc", "ncat", "netcat", "socat", "telnet"})
# For each: the options that carry code, then the others that take a value.
INTERPRETERS = {
    "python": ("-c", "-W -X -m"),
    "perl": ("-e -E", "-I -M"),
    "ruby": ("-e", "-I -r"),
    "node": ("-e -p --eval --print", "-r --require --input-type"),
    "php": ("-r", "-d"),
    "lua": ("-e", "-l"),
}
_STDIN = re.compile(r"-|/dev/stdin|/dev/fd/\d+|/proc/self/fd/\d+")


def program_name(text: str) -> str:
    name = text.rpartition("/")[2].lower().removesuffix(".exe")
    if match := re.fullmatch(r"(python|pip|perl|ruby|php|lua|node)(?:js|[\d.]*)|(nc)\.\w+", name):
        return match[1] or match[2]
    return name


def code_of(program: str, args: Sequence[Value], stdin: Value) -> tuple[Value, list[Value]] | None:
    """The code that a shell or interpreter is handed, and its arguments. A script file is not read."""
    if program in SHELLS or program in ("source", "."):
        dashed = [arg.having("-" + arg.text[1:]) if arg.text.startswith("+") else arg for arg in args]
        options = split_options(dashed, "-o -O --rcfile --init-file", "- --command", stop=True)
        if options.has("--version --help"):
            return None
        if options.has("-c --command"):
            code = [value for value in options.values("--command") if value.text] + options.operands
            return (code[0], code[1:]) if code else None
        if options.has("-s"):
            return stdin, [Value(program), *options.operands]
    elif program in INTERPRETERS:
        inline, valued = INTERPRETERS[program]
        options = split_options(args, f"{inline} {valued}", stop=True)
        if options.has(inline):
            return joined(options.values(inline)), options.operands
        if program == "python" and options.has("-m"):
            return None
    else:
        return None
    script = options.operands[0] if options.operands else Value("-")
    if script.content:
        return script.content, options.operands
    return (stdin, options.operands) if _STDIN.fullmatch(script.text) else None


def output_of(program: str, args: Sequence[Value], stdin: Value) -> Value:
    texts = [arg.text for arg in args]
    origin = joined([stdin, *args, *(arg.content for arg in args if arg.content)]).origin | Origin.COMPUTED
    if program == "echo":
        first = next((i for i, text in enumerate(texts) if not re.fullmatch(r"-[neE]+", text)), len(args))
        return _printed(joined(args[first:]))
    if program == "printf" and args:
        form, *fillers = texts[:64]
        filled = re.sub(r"%[sb]", lambda _: fillers.pop(0) if fillers else "", form)
        guessed = Origin.COMPUTED if "%" in form else Origin.WRITTEN
        return _printed(Value("\n".join([filled, *fillers]), joined(args).origin | guessed))
    if program == "tee" or (program == "cat" and texts in ([], ["-"])):
        return stdin
    if program == "base64" and split_options(args).has("-d -D --decode"):
        try:
            return Value(base64.b64decode(stdin.text).decode(), origin)
        except ValueError:
            return Value(UNKNOWN, origin)
    if program in ("which", "command") and args:
        return Value(texts[-1], origin)
    if program in DOWNLOADERS:
        origin |= Origin.DOWNLOAD
    if is_socket(program, args):
        origin |= Origin.SOCKET
    return Value(UNKNOWN, origin)


def saved_files(program: str, args: Sequence[Value]) -> list[str]:
    """Where a program saves what it would otherwise print."""
    if program == "tee":
        return [arg.text for arg in split_options(args).operands]
    if program not in ("curl", "wget"):
        return []
    names = "-o --output" if program == "curl" else "-O --output-document"
    options = split_options(args, names)
    if options.has(names):
        return [value.text for value in options.values(names) if value.text != "-"]
    by_url = program == "wget" or options.has("-O --remote-name")
    return [url.text.rpartition("/")[2] for url in options.operands if by_url]


def is_socket(program: str, args: Sequence[Value]) -> bool:
    return program in SOCKETS or (program == "openssl" and bool(args) and args[0].text == "s_client")


def _printed(value: Value) -> Value:
    # Shells differ on whether, and how, escapes are decoded here.
    guessed = Origin.COMPUTED if "\\" in value.text else Origin.WRITTEN
    return Value(unescape(value.text).replace("\0", " "), value.origin | guessed)
