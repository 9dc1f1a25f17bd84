"""Reads a package spec as pip or npm would."""

import re
from dataclasses import dataclass
from enum import StrEnum

from canarium.guard.findings import Finding

_MAX_SPEC_LENGTH = 512
_ELSEWHERE = re.compile(r"://|^[./~]|^git[+@]|(^|@\s*)[a-z]+:|\.(whl|zip|tgz|tar(\.\w+)?)$", re.I)
_NPM = re.compile(r"((?:@[a-z0-9][\w.-]*/)?[a-z0-9][\w.-]*)(?:@(.*))?", re.I | re.A)


class Ecosystem(StrEnum):
    PYPI = "pypi"
    NPM = "npm"


@dataclass(frozen=True)
class Wanted:
    ecosystem: Ecosystem
    name: str
    versions: str
    """A version range in the ecosystem's notation, or an npm tag."""
    pinned: bool


def read_spec(ecosystem: Ecosystem, spec: str) -> Wanted | Finding:
    spec = spec.strip()
    if re.search(r"[$`]", spec):
        return Finding.PKG002
    if len(spec) > _MAX_SPEC_LENGTH or spec.startswith("-") or not (spec.isascii() and spec.isprintable()):
        return Finding.PKG003
    if _ELSEWHERE.search(spec):
        return Finding.PKG001
    wanted = _pypi(spec) if ecosystem is Ecosystem.PYPI else _npm(spec)
    return wanted or (Finding.PKG001 if re.fullmatch(r"\w[\w.-]*/[\w./#,\[\]-]*", spec) else Finding.PKG003)


def _pypi(spec: str) -> Wanted | Finding | None:
    from packaging.requirements import InvalidRequirement, Requirement
    from packaging.utils import canonicalize_name

    # uv spells a tool's version as `name@1.2`.
    spec = re.sub(r"@(?=\d)", "==", spec.removesuffix("@latest"))
    try:
        requirement = Requirement(spec)
    except InvalidRequirement:
        return None
    if requirement.url:
        return Finding.PKG001
    pinned = any(s.operator in ("==", "===") and "*" not in s.version for s in requirement.specifier)
    return Wanted(Ecosystem.PYPI, canonicalize_name(requirement.name), str(requirement.specifier), pinned)


def _npm(spec: str) -> Wanted | None:
    import nodesemver

    if not (match := _NPM.fullmatch(spec)):
        return None
    versions = match[2] or "latest"
    if not re.fullmatch(r"[A-Za-z][\w.-]*", versions) and not nodesemver.valid_range(versions, loose=False):
        return None
    pinned = bool(re.fullmatch(r"[=v]?\d+\.\d+\.\d+([-+][\w.+-]+)?", versions))
    return Wanted(Ecosystem.NPM, match[1], versions, pinned)
