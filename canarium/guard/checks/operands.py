"""Which of a program's arguments are files, and what it does to them."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from canarium.guard.checks.paths import Use
from canarium.guard.shell.programs import saved_files
from canarium.guard.shell.values import Value, split_options
from canarium.guard.shell.walk import Call

PRINTERS = frozenset({"echo", "printf", "man", "which", "type", "help", "true", "false", ":"})
SEARCHERS = frozenset({"grep", "egrep", "fgrep", "rg", "ag"})
_WRITERS = frozenset(
    "tee touch truncate shred unlink rmdir mkdir mkfifo sponge patch ed ex vi vim nvim nano emacs dos2unix "  # noqa: SIM905
    "sudoedit gzip bzip2 xz blkdiscard".split()
)
_OUTPUT_OPTIONS = {
    "curl": "-o --output --output-dir",
    "wget": "-O --output-document -P --directory-prefix",
    "sort": "-o --output",
    "unzip": "-d",
    "openssl": "-out",
    "gpg": "-o --output",
    "ssh-keygen": "-f",
}
_SEARCH_OPTIONS = (
    "-e --regexp -f --file -A -B -C -m -g --glob --include --exclude --exclude-dir --ignore --ignore-dir"
)
_NOT_FILES = re.compile(r"-[a-z]?m|--(message|title|body|grep|exclude|ignore)|-k")


def files_of(call: Call) -> Iterator[tuple[Value, Use]]:
    program, args = call.program, call.args
    if call.path and "/" in call.path.text:
        yield call.path, Use.READ
    if program in PRINTERS:
        return
    if program in SEARCHERS:
        options = split_options(args, _SEARCH_OPTIONS, "--recursive")
        files = options.operands[0 if options.has("-e --regexp -f --file") else 1 :]
        deep = options.has("-r -R --recursive --hidden")
        yield from ((path, Use.READ_TREE if deep else Use.READ) for path in files or [Value(".")])
        yield from ((path, Use.READ) for path in options.values("-f --file"))
        return
    use = Use.READ_TREE if program in ("tar", "zip") else Use.READ
    yield from ((path, use) for path in _mentioned(call))
    yield from _changed(program, args)


def _mentioned(call: Call) -> Iterator[Value]:
    """Any argument may name a file, also after `=`, `@`, `:` or a one-letter option."""
    has_prose = call.wraps or call.program in ("git", "gh", "hg", "pytest", "tar", "rsync", "ruff")
    previous = ""
    for arg in call.args:
        excluded = call.program == "find" and previous in ("-name", "-path")
        prose = has_prose and (
            _NOT_FILES.fullmatch(previous) or _NOT_FILES.fullmatch(arg.text.partition("=")[0])
        )
        previous = arg.text
        if not (excluded or prose):
            yield arg
            if match := re.match(r"-[a-zA-Z](?=[./])|[\w-]*=@?|@|\w+:(//)?", arg.text):
                yield from (arg.having(piece) for piece in arg.text[match.end() :].split(":")[:4])


def _changed(program: str, args: Sequence[Value]) -> Iterator[tuple[Value, Use]]:
    options = split_options(args, _OUTPUT_OPTIONS.get(program, ""), "--recursive --in-place --extract")
    written = options.values(_OUTPUT_OPTIONS.get(program, ""))
    if program in ("rm", "chmod", "chown", "chgrp", "chattr", "setfacl"):
        deep = options.has("-r -R --recursive" if program == "rm" else "-R --recursive")
        # An option that the shell computes may be -r.
        deep = deep or (program == "rm" and any(arg.origin for arg in args[:-1]))
        yield from ((path, Use.WRITE_TREE if deep else Use.WRITE) for path in options.operands)
    elif program in ("cp", "mv", "ln", "install", "rsync", "scp"):
        yield from _copied(program, args)
    elif program in _WRITERS or (
        program in ("sed", "perl", "ruby", "yq", "awk") and options.has("-i --in-place")
    ):
        written = options.operands
    elif program == "dd":
        written = [arg.having(arg.text[3:]) for arg in args if arg.text.startswith("of=")]
    elif (
        program == "tar" and args and (options.has("-x --extract") or re.fullmatch(r"\w*x\w*", args[0].text))
    ):
        written = split_options(args, "-C --directory").values("-C --directory") or [Value(".")]
    elif program == "git":
        yield from _git(args)
    written += map(Value, saved_files(program, args))
    yield from ((path, Use.WRITE) for path in written)


def _copied(program: str, args: Sequence[Value]) -> Iterator[tuple[Value, Use]]:
    into = "" if program in ("rsync", "scp") else "-t --target-directory"
    valued = "-m --mode -o --owner -g --group" if program == "install" else "--exclude --suffix"
    options = split_options(args, f"{into} {valued}")
    sources, targets = options.operands, options.values(into)
    if not targets:
        sources, targets = (sources[:-1], sources[-1:]) if len(sources) > 1 else (sources, [Value(".")])
    # A link is another name to write through.
    use = {"mv": Use.WRITE_TREE, "ln": Use.WRITE}.get(program, Use.READ_TREE)
    yield from ((source, use) for source in sources)
    for target in targets[-1:]:
        yield target, Use.WRITE_TREE if options.has("--delete") else Use.WRITE
        for source in sources:
            yield target.having(f"{target.text}/{posixpath.basename(source.text.rstrip('/'))}"), Use.WRITE


def _git(args: Sequence[Value]) -> Iterator[tuple[Value, Use]]:
    options = split_options(args, "-C -c -e --exclude -b --branch -m")
    verb, *operands = options.operands or [Value("")]
    if verb.text in ("checkout", "restore", "rm", "mv", "clone"):
        yield from ((path, Use.WRITE) for path in operands)
    elif verb.text == "clean" and options.has("-x -X") and not options.has("-n --dry-run"):
        yield from ((path, Use.WRITE_TREE) for path in operands or options.values("-C") or [Value(".")])
