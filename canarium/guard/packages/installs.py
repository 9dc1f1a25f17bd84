"""Finds the packages that a command would install."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from canarium.guard.findings import Finding
from canarium.guard.packages.specs import Ecosystem
from canarium.guard.shell.values import UNKNOWN, Options, Value, split_options
from canarium.guard.shell.walk import Call, Trace
from canarium.guard.shell.wrappers import UV_OPTIONS

_OTHER_SOURCE = (
    "-i --index-url --extra-index-url --index --default-index --find-links --registry --source --pip-args "
    "--with-editable --userconfig"
)
_LISTS = "-r --requirement --requirements --with-requirements"
_VALUED = {
    Ecosystem.PYPI: f"{_OTHER_SOURCE} {_LISTS} {UV_OPTIONS} -c --constraint -t --target --prefix --root --spec "
    "--platform --python-version --only-binary --no-binary --upgrade-strategy --progress-bar --timeout "
    "--retries --proxy --cert --log --trusted-host -C --config-settings --optional -G --dest --suffix "
    "--root-user-action --no-install-package",
    Ecosystem.NPM: "--registry --userconfig --prefix --workspace --filter -F -C --dir --cwd --tag --omit "
    "--include --loglevel --cache --package --reporter --network-timeout",
}
_FLAGS = "--pre --no-deps --user --upgrade --dev --editable --global --force --link --require"
_NPM_INSTALL = "i|in|ins|(?:inst|isnt)(?:a|al|all)?|add|a|it|install-test|update|up|upgrade|ci"
# What each spelling does with its operands: install them all, install them as programs, run the first,
# or install what they list.
_VERBS = [
    (Ecosystem.PYPI, "install", r"(uv )?pip (install|download|wheel)|(uv|poetry|pdm) add|pipenv install"),
    (Ecosystem.PYPI, "install", r"pipx inject \S+|uv sync|(poetry|pdm|pipenv) update"),
    (Ecosystem.PYPI, "list", r"uv pip sync"),
    (Ecosystem.PYPI, "tool", r"uv tool (install|upgrade)|pipx (install|upgrade)"),
    (Ecosystem.PYPI, "run", r"uvx|uv tool run|pipx run"),
    (Ecosystem.PYPI, "with", r"uv run"),
    (Ecosystem.NPM, "install", rf"(npm|pnpm|yarn|bun) ({_NPM_INSTALL})|yarn workspace \S+ add"),
    (Ecosystem.NPM, "tool", r"yarn global add"),
    (Ecosystem.NPM, "run", r"npx|pnpx|bunx|(npm|bun) (exec|x)|(pnpm|yarn) dlx"),
    (Ecosystem.NPM, "create", r"(npm|pnpm|yarn|bun) (create|init)"),
]
_PYTHON_TOOLS = frozenset({"pip", "uv", "uvx", "pipx", "poetry", "pdm", "pipenv"})
_NODE_TOOLS = frozenset({"npm", "npx", "pnpm", "pnpx", "yarn", "bun", "bunx"})
_REGISTRY_VARIABLE = re.compile(
    r"(pip|uv|npm_config|yarn|bun_config)_.*(index|registry|find_links|config).*", re.I
)


@dataclass(frozen=True)
class Install:
    ecosystem: Ecosystem
    spec: str
    executable: bool = False


def installs_in(trace: Trace) -> Iterator[Install | Finding]:
    redirected = any(_REGISTRY_VARIABLE.fullmatch(name[:100]) for name, _ in trace.assigned)
    for call in trace.calls:
        program, args = call.program, call.args
        if program == "python":
            for index, arg in enumerate(args[:8]):
                if match := re.fullmatch(r"-\w*m(\w*)", arg.text):
                    program, args = match[1], args[index + 1 :]
                    if not program and args:
                        program, args = args[0].text, args[1:]
                    break
        if program in _PYTHON_TOOLS | _NODE_TOOLS:
            if redirected:
                yield Finding.PKG001
            yield from _installs(program, args, call)


def _installs(program: str, args: Sequence[Value], call: Call) -> Iterator[Install | Finding]:
    ecosystem = Ecosystem.PYPI if program in _PYTHON_TOOLS else Ecosystem.NPM
    valued = _VALUED[ecosystem] + {"pip": " -d", "npm": " -w", "npx": " -p", "bunx": " -p"}.get(program, "")
    given: list[tuple[str, Value]] = []
    spelling, kind = program, None
    for _ in range(4):
        kind = next((kind for _, kind, pattern in _VERBS if re.fullmatch(pattern, spelling)), None)
        options = split_options(args, valued, _FLAGS, stop=kind not in ("install", "tool"))
        given += options.given
        if kind or not options.operands:
            break
        verb, *args = options.operands
        if verb.origin and spelling in (program, "uv pip", "uv tool"):
            yield Finding.CMD003
        spelling += f" {verb.text}"
    options = Options(given, options.operands)
    if re.match(r"\w+ (config )?set \S*(registry|index-url)", spelling):
        yield Finding.PKG001
    if not kind:
        return
    scoped_registry = any(name.endswith(":registry") for name, _ in given)
    if options.has(_OTHER_SOURCE) or scoped_registry or (ecosystem is Ecosystem.PYPI and options.has("-f")):
        yield Finding.PKG001
    if kind == "list" or options.has(_LISTS):
        yield Finding.PKG005
    for value, executable in _named(ecosystem, kind, options, call):
        if value.origin or UNKNOWN in value.text:
            yield Finding.PKG002
        elif poetry := program == "poetry" and re.fullmatch(r"([\w.\[\],-]+)@?[\^~]\d[\d.]*", value.text):
            yield Install(ecosystem, poetry[1])
        else:
            tags = options.values("--tag") if "@" not in value.text[1:] else []
            yield Install(ecosystem, value.text + "".join(f"@{tag.text}" for tag in tags[-1:]), executable)
    if options.has("--pre --prerelease"):
        yield Finding.PKG005


def _named(ecosystem: Ecosystem, kind: str, options: Options, call: Call) -> Iterator[tuple[Value, bool]]:
    if ecosystem is Ecosystem.PYPI:
        for extras in options.values("--with -w"):
            yield from (
                (extras.having(spec), False) for spec in re.split(r",(?=[A-Za-z])(?![\w,-]*\])", extras.text)
            )
    chosen = options.values("--from --spec" if ecosystem is Ecosystem.PYPI else "--package -p")
    if kind in ("install", "tool"):
        executable = kind == "tool" or options.has("-g --global")
        yield from ((value, executable) for value in options.operands + options.values("--from"))
    elif kind == "create":
        for value in options.operands[:1]:
            scope, name = re.findall(r"(@[^/]+/)?(.*)", value.text)[0]
            yield value.having(f"{name}/create" if name.startswith("@") else f"{scope}create-{name}"), True
    elif kind == "run":
        for value in chosen or options.operands[:1]:
            if chosen or call.program not in ("npx", "npm", "bunx") or not _in_project(value.text, call):
                yield value, True


def _in_project(name: str, call: Call) -> bool:
    """npx prefers the project's own program, and then downloads nothing."""
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        return False
    try:
        return all(Path(folder, "node_modules", ".bin", name).is_file() for folder in call.folders)
    except OSError:
        return False
