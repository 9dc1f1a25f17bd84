"""Which URLs a notice is for."""

from collections.abc import Mapping
from fnmatch import fnmatchcase

from canarium.config.document import AlertSettings, Config
from canarium.config.notify import Route
from canarium.errors import ConfigError
from canarium.evidence.notices import NoticeKind


class Router:
    """Raises `ConfigError` if `[notify]` cannot be read."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self.notify = config.notify
        self._known: dict[tuple[NoticeKind, str, str | None], frozenset[str]] = {}

    def routes(self, kind: NoticeKind, subject: str, profile: str | None) -> list[int]:
        """The index of each route that matches. Only a notice about a scenario has more than a kind."""
        traits = {"kind": str(kind if kind is NoticeKind.RECOVERED else kind.topic)}
        if profile is not None and self.notify.routes:
            labels = settings_of(self._config, subject, profile).labels
            traits |= {**labels, "profile": profile, "scenario": subject}
        routes = list(enumerate(self.notify.routes))
        matched = [index for index, route in routes if matches(route, traits)]
        if matched or self.notify.urls or kind.topic is not NoticeKind.TROUBLE:
            return matched
        # Every team's canaries depend on Canarium, so someone must hear.
        return [index for index, route in routes if "kind" not in route.match]

    def urls(self, kind: NoticeKind, subject: str, profile: str | None) -> frozenset[str]:
        if (key := (kind, subject, profile)) not in self._known:
            routed = [url for index in self.routes(*key) for url in self.notify.routes[index].urls]
            self._known[key] = frozenset(url.get_secret_value().strip() for url in routed or self.notify.urls)
        return self._known[key]


def matches(route: Route, traits: Mapping[str, str]) -> bool:
    return all(
        key in traits
        and any(fnmatchcase(traits[key], v) if key == "scenario" else traits[key] == v for v in values)
        for key, values in route.match.items()
    )


def settings_of(config: Config, scenario_id: str, profile: str) -> AlertSettings:
    """A mistake in a scenario's keys must not keep back a verdict or a notice, so the defaults stand in."""
    try:
        return config.run_settings(scenario_id, profile)
    except ConfigError:
        return AlertSettings()
