"""Whether every release that a spec could install is old enough."""

from datetime import datetime

from canarium.guard.findings import Finding
from canarium.guard.packages.index import Releases
from canarium.guard.packages.specs import Ecosystem, Wanted


def check_age(wanted: Wanted, releases: Releases | None, cutoff: datetime) -> Finding | None:
    # Which release in a range gets installed depends on the platform and on other packages, so all count.
    dates = [releases.published.get(version) for version in _matching(wanted, releases)] if releases else []
    if any(date and date > cutoff for date in dates):
        return Finding.PKG006
    return None if dates and all(dates) else Finding.PKG005


def _matching(wanted: Wanted, releases: Releases) -> list[str]:
    if wanted.ecosystem is Ecosystem.PYPI:
        from packaging.specifiers import SpecifierSet

        return list(SpecifierSet(wanted.versions).filter(releases.published))
    if wanted.versions in releases.tags:
        return [releases.tags[wanted.versions]]
    import nodesemver

    if not nodesemver.valid_range(wanted.versions, loose=False):
        return []
    allowed = nodesemver.make_range(wanted.versions, loose=False)
    versions = (nodesemver.parse(version, loose=False) for version in releases.published)
    return [version.raw for version in versions if version and allowed.test(version)]
