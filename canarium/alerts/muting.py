"""Begin and end mutes on the operator's word."""

from collections.abc import Iterable
from datetime import timedelta
from fnmatch import fnmatchcase

from canarium.alerts.raising import raise_due
from canarium.config.document import Config
from canarium.errors import ConfigError, did_you_mean
from canarium.evidence.mutes import Mute, active_mutes, add_mute, remove_mute
from canarium.evidence.store import Store

MAX_TEXT = 200


def mute(
    config: Config, store: Store, pattern: str, seconds: float, profile: str | None = None, reason: str = ""
) -> Mute:
    """Refuses a mute that would cover nothing, since whoever mistyped it would be paged all the same."""
    reason = " ".join(reason.split())
    if not all(text.isprintable() and len(text) <= MAX_TEXT for text in (pattern, reason)):
        raise ConfigError(f"Keep the pattern and the reason to {MAX_TEXT} printable characters each.")
    now = store.now()
    until = now + timedelta(seconds=seconds)
    new = Mute(pattern=pattern, profile=profile, created_at=now, until=until, reason=reason)
    if not covered(config, new):
        names = {name for p, names in config.targets.items() if profile in (None, p) for name in names}
        advice = did_you_mean(pattern, names) or " Give an ID, or a pattern in quotes such as 'tracker.*'."
        where = f" on {profile}" if profile else ""
        raise ConfigError(f"{pattern!r} matches no scenario that is selected{where}.{advice}")
    raise_due(config, store)  # What outlasted an earlier mute is owed, even if it ends within this one.
    with store.write() as session:
        add_mute(session, new)
    return new


def unmute(store: Store, pattern: str, profile: str | None = None) -> list[Mute]:
    """End each mute whose pattern is this one, or is matched by it. Returns them."""
    with store.write() as session:
        ended = [
            each
            for each in active_mutes(session, store.now())
            if (each.pattern == pattern or fnmatchcase(each.pattern, pattern))
            and profile in (None, each.profile)
        ]
        for each in ended:
            remove_mute(session, each)
    return ended


def list_mutes(store: Store) -> list[Mute]:
    with store.read() as session:
        return active_mutes(session, store.now())


def covered(config: Config, by: Mute) -> set[tuple[str, str]]:
    """The selected scenarios that it silences, each with its profile."""
    pairs: Iterable[tuple[str, str]] = ((name, p) for p, names in config.targets.items() for name in names)
    return {pair for pair in pairs if by.covers(*pair)}
