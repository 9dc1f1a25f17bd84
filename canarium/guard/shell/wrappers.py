"""Programs that run other programs, and where in their arguments the other one starts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from canarium.guard.shell.values import ANYTHING, UNKNOWN, Origin, Value, joined, split_options

UV_OPTIONS = (
    "--with -w --with-editable --with-requirements --from --python -p --project --directory --package "
    "--extra --group --only-group --no-group --env-file --index --default-index --index-url -i "
    "--extra-index-url --find-links -f --cache-dir --config-file --color --exclude-newer "
    "--resolution --prerelease --link-mode"
)


@dataclass(frozen=True)
class _Wrapper:
    valued: str = ""
    skip: int = 0
    """Operands of its own before the command."""
    script: str = ""
    """Options whose value is shell code."""
    chdir: str = ""
    joins: bool = False
    """It joins its operands and gives them to a shell."""
    inert: str = ""
    """Options with which it runs nothing."""


_SU = _Wrapper("-s --shell -g --group -G -u --user", script="-c --command --session-command")
_PLAIN = (
    "nohup setsid builtin busybox toybox unbuffer chronic caffeinate eatmydata fakeroot torsocks proxychains "
    "proxychains4 valgrind noglob nocorrect coproc !"
)
_WRAPPERS = dict.fromkeys(_PLAIN.split(), _Wrapper()) | {
    "sudo": _Wrapper(
        "-u --user -g --group -h --host -p --prompt -C --close-from -R --chroot -T --command-timeout "
        "-r --role -t --type -U --other-user",
        chdir="-D --chdir",
    ),
    "doas": _Wrapper("-u -C"),
    "pkexec": _Wrapper("--user"),
    "env": _Wrapper("-u --unset -a --argv0 -P", script="-S --split-string", chdir="-C --chdir"),
    "command": _Wrapper(inert="-v -V"),
    "exec": _Wrapper("-a"),
    "time": _Wrapper("-f --format -o --output"),
    "timeout": _Wrapper("-s --signal -k --kill-after", skip=1),
    "nice": _Wrapper("-n --adjustment"),
    "ionice": _Wrapper("-c --class -n --classdata"),
    "stdbuf": _Wrapper("-i --input -o --output -e --error"),
    "taskset": _Wrapper(skip=1),
    "chrt": _Wrapper(skip=1),
    "chroot": _Wrapper("--userspec --groups", skip=1),
    "gosu": _Wrapper(skip=1),
    "nsenter": _Wrapper("-t --target -S -G"),
    "unshare": _Wrapper("-S -G -R", chdir="-w --wd"),
    "strace": _Wrapper("-e -o -p -s -u -E -P"),
    "ltrace": _Wrapper("-e -o -p -s -u"),
    "sshpass": _Wrapper("-p -f -d -P"),
    "xvfb-run": _Wrapper("-s --server-args -n -f -e"),
    "systemd-run": _Wrapper("-u --unit -p --property -E --setenv --uid --gid"),
    "flock": _Wrapper("-w --timeout -E", skip=1, script="-c --command"),
    "script": _Wrapper(skip=1, script="-c --command"),
    "su": _SU,
    "runuser": _SU,
    "watch": _Wrapper("-n --interval", joins=True),
    "eval": _Wrapper(joins=True),
    "ssh": _Wrapper("-b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -R -S -W -w", skip=1, joins=True),
    "uvx": _Wrapper(UV_OPTIONS),
    "npx": _Wrapper("-p --package --registry", script="-c --call"),
    "uv run": _Wrapper(UV_OPTIONS, chdir="--directory"),
    "pipx run": _Wrapper("--spec --python --index-url --pip-args"),
    "npm exec": _Wrapper("--package --registry -w --workspace", script="-c --call"),
    **dict.fromkeys(
        ("poetry run", "pdm run", "pipenv run", "hatch run", "pixi run", "bundle exec", "pnpm exec"),
        _Wrapper(),
    ),
    **dict.fromkeys(("conda run", "mamba run", "micromamba run"), _Wrapper("-n --name -p --prefix")),
}
_XARGS = "-a --arg-file -d --delimiter -E -I -J -L -n --max-args -P --max-procs -s --max-chars -j --jobs"
_FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
_FIND_FILTER = re.compile(
    r"-(i?(name|path|regex|wholename)|[acm](time|min)|newer|size|empty|user|perm|xtype)"
)


@dataclass(frozen=True)
class Inner:
    """A command to run, as an argv or as shell code."""

    argv: Sequence[Value] = ()
    script: Value | None = None
    folder: Value | None = None


def inner_commands(program: str, args: Sequence[Value], stdin: Value) -> Iterator[Inner]:
    if program in ("xargs", "parallel"):
        yield from _xargs(args, stdin)
    elif program == "find":
        yield from _find(args)
    elif program == "trap":
        yield from (Inner(script=arg) for arg in split_options(args).operands[:1])
    elif program == "alias":
        yield from (Inner(script=arg.having(arg.text.partition("=")[2])) for arg in args)
    elif program in _WRAPPERS:
        yield from _unwrap(program, _WRAPPERS[program], args)
    else:
        for index, arg in enumerate(args[:8]):
            if wrapper := _WRAPPERS.get(f"{program} {arg.text}"):
                yield from _unwrap(program, wrapper, args[index + 1 :])
                return


def _unwrap(program: str, wrapper: _Wrapper, args: Sequence[Value]) -> Iterator[Inner]:
    valued = f"{wrapper.valued} {wrapper.script} {wrapper.chdir}"
    options = split_options(
        args, valued, "- --login" if program in ("env", "su", "sudo") else "", stop=program != "su"
    )
    if options.has(wrapper.inert):
        return
    scripts, operands = options.values(wrapper.script), options.operands
    if wrapper.skip:
        options_after = split_options(operands[wrapper.skip :], valued, stop=True)
        scripts, operands = scripts + options_after.values(wrapper.script), options_after.operands
    folder = next(reversed(options.values(wrapper.chdir)), None)
    if scripts:
        yield from (Inner(script=joined([script, *operands]), folder=folder) for script in scripts)
    elif wrapper.joins:
        yield Inner(script=joined(operands))
    elif program == "su" or (program == "sudo" and not operands and options.has("-s -i --shell --login")):
        yield Inner([Value("sh")])
    elif program == "uv" and operands and operands[0].text == "-":
        yield Inner([Value("python"), *operands])
    else:
        first = next((i for i, arg in enumerate(operands) if not re.match(r"\w+=", arg.text)), len(operands))
        yield Inner(operands[first:], folder=folder)


def _xargs(args: Sequence[Value], stdin: Value) -> Iterator[Inner]:
    options = split_options(args, _XARGS, "--replace", stop=True)
    command = options.operands or [Value("echo")]
    source = ANYTHING if options.has("-a --arg-file") else stdin
    items = [Value(text.strip("'\""), source.origin | Origin.COMPUTED) for text in source.text.split()]
    marks = [mark.text or "{}" for mark in options.values("-I -J -i --replace")]
    if not marks:
        yield Inner([*command, *items])
    else:
        for line in source.text.splitlines():
            yield Inner(_filled(command, marks[-1], Value(line, source.origin)))


def _find(args: Sequence[Value]) -> Iterator[Inner]:
    args = [arg for arg in args if arg.text not in ("-H", "-L", "-P")]
    texts = [arg.text for arg in args]
    first = next((i for i, text in enumerate(texts) if text.startswith(("-", "(", "!"))), len(args))
    found = args[:first] or [Value(".")]
    if any(_FIND_FILTER.fullmatch(test) and value != "*" for test, value in pairwise([*texts, ""])):
        names = [args[i + 1].text for i, text in enumerate(texts[:-1]) if text in ("-name", "-iname")] or [
            "*"
        ]
        found = [start.having(f"{start.text}/{UNKNOWN}/{name}") for start in found for name in names[:16]]
    if "-delete" in texts:
        yield Inner([Value("rm"), Value("-r"), *found])
    command: list[Value] | None = None
    for arg in [*args, Value(";")]:
        if command is None:
            command = [] if arg.text in _FIND_ACTIONS else None
        elif arg.text in (";", "+"):
            yield from (Inner(_filled(command, "{}", path)) for path in found)
            command = None
        else:
            command.append(arg)


def _filled(command: Sequence[Value], mark: str, item: Value) -> list[Value]:
    def fill(arg: Value) -> Value:
        first, *rest = arg.text.split(mark, 8)
        return Value(item.text.join([first, *rest]), arg.origin | item.origin | Origin.COMPUTED, item.glob)

    return [fill(arg) if mark in arg.text else arg for arg in command]
