"""The places that notices go to, each reached through Apprise within a time limit."""

import logging
import os
import re
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

from canarium.alerts.loopback import exempt_loopback
from canarium.clients.deadline import Deadline
from canarium.clients.logs import silence
from canarium.clients.sockets import bounded
from canarium.config.document import Config
from canarium.digests import digest
from canarium.errors import ConfigError

SEND_SECONDS = 20

# Apprise's services have no common names for these two.
_TARGET_LISTS = (
    "targets", "channels", "channel_ids", "topics", "rooms", "devices", "users", "dm_users", "groups", "members",
    "phone", "events", "subreddits", "target_phones", "target_groups", "target_contacts",
)  # fmt: skip
_INCIDENT_KEYS = {
    "dedup": "dedup",
    "external_id": "external_id",
    "thirdparty": "id",
    "entity_id": "entity_id",
    "alias": "alias",
}
"""Where a paging service keeps the key that ties a recovery to its incident, and its name in a URL."""


@dataclass(frozen=True)
class Message:
    title: str
    body: str
    level: str
    """Apprise's `info`, `warning`, `failure` or `success`. A pager takes the last for a resolution."""
    incident: str
    """The same for all messages about one matter."""


@dataclass(frozen=True)
class Sent:
    delivered: bool
    status: int | None = None
    """The HTTP status of a refusal."""

    def __str__(self) -> str:
        return "delivered" if self.delivered else f"HTTP {self.status}" if self.status else "not acknowledged"


@dataclass(frozen=True)
class Destination:
    """One target of one URL. Each has a queue of its own, so that a refusal by one repeats nothing at another."""

    key: str
    """A digest, fit to store."""
    label: str
    """Its place in `[notify]` and its scheme. The rest of the URL is a secret."""
    url: str = field(repr=False)
    service: Any = field(repr=False)

    @property
    def is_pager(self) -> bool:
        """Whether it keeps incidents, which a closing notice resolves."""
        return self._can_resolve and (self.service.action == "map" or not self._sets("action"))

    @property
    def _can_resolve(self) -> bool:
        return "map" in self.service.template_args.get("action", {}).get("values", ())

    def send(self, message: Message) -> Sent:
        seconds = max(SEND_SECONDS, self.service.socket_read_timeout if self._sets("rto") else 0)
        results: list[Sent] = []
        # Cutting the sockets does not wake a service that sleeps off a rate limit. It is left behind,
        # and can open no connection when it wakes.
        sender = threading.Thread(target=lambda: results.append(self._send(message, seconds)), daemon=True)
        sender.start()
        sender.join(seconds)
        return results[0] if results else Sent(False)

    def _send(self, message: Message, seconds: float) -> Sent:
        service, refusals = self.service, _Refusals()
        service.logger = refusals
        for option, name in (("rto", "socket_read_timeout"), ("cto", "socket_connect_timeout")):
            if not self._sets(option):
                setattr(service, name, seconds)
        self._tie_to_incident(message.incident)
        with suppress(Exception), _trusted_roots() as roots, bounded(Deadline(seconds)):
            service.verify_certificate = service.verify_certificate and roots
            if service.notify(
                body=message.body, title=message.title, notify_type=message.level, body_format="text"
            ):
                return Sent(True)
        return Sent(False, refusals.status)

    def _tie_to_incident(self, incident: str) -> None:
        """Left alone, a paging service would open a new incident for a recovery."""
        if not self._can_resolve:
            return
        if not self._sets("action"):
            self.service.action = "map"
        for name, option in _INCIDENT_KEYS.items():
            if hasattr(self.service, name) and not self._sets(option):
                setattr(self.service, name, incident)

    def _sets(self, option: str) -> bool:
        return bool(re.search(f"[?&]{option}=", self.url))


def destinations(config: Config) -> list[Destination]:
    """Every destination in `[notify]`, each once."""
    notify = config.notify
    lists = [(("urls",), "", notify.urls)] + [
        (("routes", str(number), "urls"), f" of route {number + 1}", route.urls)
        for number, route in enumerate(notify.routes)
    ]
    found: dict[str, list[Destination]] = {}
    for key, of_route, urls in lists:
        for number, secret in enumerate(urls, 1):
            if (url := secret.get_secret_value().strip()) not in found:
                try:
                    found[url] = _one_for_each_target(url, f"{number}{of_route}")
                except ValueError as error:
                    problem = config.problem("notify", *key, message=f"entry {number} {error}")
                    raise ConfigError(problem) from None
    return [destination for each in found.values() for destination in each]


def _one_for_each_target(url: str, place: str) -> list[Destination]:
    services = []
    for index, whole in enumerate(_load(url)):
        if len(whole) <= 1:
            services.append(whole)
            continue
        lists = {n: found for n in _TARGET_LISTS if isinstance(found := getattr(whole, n, None), list | set)}
        targets = [(name, target) for name, found in lists.items() for target in sorted(found, key=str)]
        if len(targets) < len(whole):
            raise ValueError(
                "has several targets. Write one URL for each, so that each can be retried alone."
            )
        for home, target in targets:
            services.append(part := _load(url)[index])
            for name, found in lists.items():
                setattr(part, name, type(found)([target] if name == home else []))
    label = f"{place} ({url.partition(':')[0]})"
    if len(services) == 1:
        return [Destination(digest(url), label, url, services[0])]
    return [
        Destination(digest(url, str(number)), f"{label}, target {number}", url, service)
        for number, service in enumerate(services, 1)
    ]


def _load(url: str) -> list[Any]:
    from apprise import Apprise, AppriseAsset

    silence("apprise", "urllib3")
    exempt_loopback()
    # A redirect turns the POST into a GET without the notice, whose 200 would pass for a delivery.
    loaded = Apprise(asset=AppriseAsset(app_id="Canarium", app_desc="Canarium", http_redirects=False))
    if not loaded.add(url):
        raise ValueError("is not an Apprise URL, such as json://HOST/PATH or mailto://….")
    services: list[Any] = list(loaded)
    for service in services:
        if {"opsgenie", "jira"} & service.schemas():
            _close_by_alias(service)
    return services


def _close_by_alias(service: Any) -> None:
    """Apprise closes these alerts by an ID that it keeps on one machine's disk, and elsewhere sends nothing."""
    fetch = service._fetch
    service.store.get = lambda key, default: [quote(service.alias or "", safe="")]
    service._fetch = lambda method, url, payload, query=None: fetch(
        method, url, payload, query and {"identifierType": "alias"}
    )


class _Refusals(logging.Logger):
    """Takes the place of a service's logger, which is the only one that Apprise tells a status to."""

    def __init__(self) -> None:
        super().__init__("apprise", logging.WARNING)
        self.status: int | None = None

    def handle(self, record: logging.LogRecord) -> None:
        if found := re.search(r"error=(\d{3})\.?$", record.getMessage()):
            self.status = int(found[1])


@contextmanager
def _trusted_roots() -> Iterator[str | bool]:
    """For `requests`, which ignores SSL_CERT_FILE. Its own roots stay, or a private CA would cut off Slack."""
    folders = map(Path, filter(None, os.environ.get("SSL_CERT_DIR", "").split(os.pathsep)))
    hashed = (file for folder in folders for file in folder.glob("*.[0-9]"))
    private = [Path(os.environ.get("SSL_CERT_FILE") or os.devnull), *hashed]
    if not (private := [file for file in private if file.is_file()]):
        yield True
        return
    from tempfile import NamedTemporaryFile

    import certifi

    usual = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE") or certifi.where()
    with ExitStack() as stack:
        roots = str(private[0])
        with suppress(OSError):  # A full disk must not keep back the notice that tells of it.
            both = stack.enter_context(NamedTemporaryFile(suffix=".pem", buffering=0))
            pem = b"\n".join(file.read_bytes() for file in (Path(usual), *private))
            roots = both.name if both.write(pem) == len(pem) else roots
        yield roots
