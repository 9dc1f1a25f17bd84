"""Which Prefect server is in use. Importing Prefect takes a second, so its settings are read here without it."""

import json
import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from canarium.config.document import Config
from canarium.config.settings import Table, table_at
from canarium.errors import ConfigError
from canarium.private_files import write_private

NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
}
FLOW_SETTINGS = NO_TELEMETRY | {"PREFECT_LOGGING_EXTRA_LOGGERS": ""}
"""For a process that runs flows. Libraries' logs quote providers, so none is sent to Prefect."""

# Prefect's five retries would keep a finished run waiting for minutes on a dead server, and its check of the
# server's version would keep a worker from starting before the server has.
_CLIENT_SETTINGS = {"PREFECT_CLIENT_MAX_RETRIES": "2", "PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED": "false"}

_CLOUD_API, _CLOUD_UI = "https://api.prefect.cloud/api", "https://app.prefect.cloud"

_CREDENTIALS = {"PREFECT_API_KEY", "PREFECT_API_AUTH_STRING", "PREFECT_CLIENT_CUSTOM_HEADERS"}

# Each setting's variable, and its place in prefect.toml.
_SETTINGS = {
    "PREFECT_API_URL": ("api", "url"),
    "PREFECT_API_KEY": ("api", "key"),
    "PREFECT_API_AUTH_STRING": ("api", "auth_string"),
    "PREFECT_API_SSL_CERT_FILE": ("api", "ssl_cert_file"),
    "PREFECT_API_TLS_INSECURE_SKIP_VERIFY": ("api", "tls_insecure_skip_verify"),
    "PREFECT_CLIENT_CUSTOM_HEADERS": ("client", "custom_headers"),
    "PREFECT_UI_URL": ("ui_url",),
    "PREFECT_PROFILES_PATH": ("profiles_path",),
}


@dataclass(frozen=True)
class Endpoint:
    settings: dict[str, str] = field(repr=False)
    """The variables that point a Prefect client at this server."""
    home: str | None = None
    """Prefect's home, if Canarium started the server."""
    pool: str | None = None
    """The work pool, if a running `canarium serve` told of the server."""

    @property
    def api_url(self) -> str:
        return self.settings["PREFECT_API_URL"].rstrip("/")

    @property
    def address(self) -> str:
        """The API's address, fit to show."""
        return _without_credentials(self.api_url)

    @property
    def ui_url(self) -> str:
        if chosen := self.settings.get("PREFECT_UI_URL"):
            return _without_credentials(chosen).rstrip("/")
        url = self.address.replace(_CLOUD_API, _CLOUD_UI).removesuffix("/api").replace("/api/a", "/a")
        return url.replace("/accounts/", "/account/").replace("/workspaces/", "/workspace/")

    @property
    def has_credentials(self) -> bool:
        urls = (self.api_url, self.settings.get("PREFECT_UI_URL", ""))
        return bool(self.settings.keys() & _CREDENTIALS) or any(
            url != _without_credentials(url) for url in urls
        )

    def client_environment(self) -> dict[str, str]:
        """What to add to the environment before Prefect is imported."""
        added = _CLIENT_SETTINGS | FLOW_SETTINGS | self.settings
        return added | {"PREFECT_HOME": self.home} if self.home else added


def find_endpoint(state_dir: Path) -> Endpoint | None:
    """The server that Prefect's own settings name, or else that of a running `canarium serve`."""
    return configured_endpoint() or served_endpoint(state_dir)


def endpoint_in_use(config: Config) -> Endpoint:
    if endpoint := find_endpoint(config.state_dir):
        return endpoint
    raise ConfigError(
        "A worker needs a Prefect server. Set PREFECT_API_URL, or use `canarium serve`, which has one of its own."
    )


def configured_endpoint() -> Endpoint | None:
    """From the environment, `.env`, `prefect.toml`, `pyproject.toml` and the active profile, as Prefect ranks them."""
    from dotenv import dotenv_values

    found: Table = {}
    for table in (table_at(_toml(Path("pyproject.toml")), "tool", "prefect"), _toml(Path("prefect.toml"))):
        nested = {name: table_at(table, *key[:-1]).get(key[-1]) for name, key in _SETTINGS.items()}
        found |= {name: value for name, value in nested.items() if value is not None}
    with suppress(OSError, ValueError):
        found |= dotenv_values(".env", encoding="utf-8-sig") if Path(".env").is_file() else {}
    found |= os.environ

    home = Path(os.environ.get("PREFECT_HOME") or "~/.prefect")
    profiles = _toml(Path(str(found.get("PREFECT_PROFILES_PATH") or home / "profiles.toml")).expanduser())
    active = os.environ.get("PREFECT_PROFILE") or str(profiles.get("active"))
    found = table_at(profiles, "profiles", active) | found
    if not found.get("PREFECT_API_URL"):
        return None
    chosen = {name: value for name in _SETTINGS if (value := found.get(name))}
    return Endpoint({name: v if isinstance(v, str) else json.dumps(v) for name, v in chosen.items()})


def served_endpoint(state_dir: Path) -> Endpoint | None:
    with suppress(OSError, ValueError, LookupError, TypeError):
        if (state_dir / "serve.sock").exists():
            from canarium.flows.handover import fetch

            return Endpoint(**json.loads(fetch(state_dir / "serve.sock")))
        record = json.loads((state_dir / "serve.json").read_text(encoding="utf-8"))
        if _is_served(state_dir):
            return Endpoint(**record)
    return None


@contextmanager
def serving(state_dir: Path) -> Iterator[None]:
    """Be this state folder's one `serve`. The system drops the lock however the process ends."""
    from filelock import FileLock, Timeout

    try:
        # Long enough to outlast another command that is only looking.
        held = FileLock(state_dir / "serve.lock", mode=0o600).acquire(timeout=2)
    except Timeout:
        raise ConfigError(
            f"{state_dir}: another `canarium serve` is using it. Stop that one first."
        ) from None
    with held:
        for name in ("serve.json", "serve.sock"):
            (state_dir / name).unlink(missing_ok=True)
        try:
            yield
        finally:
            (state_dir / "serve.json").unlink(missing_ok=True)


@contextmanager
def announced(state_dir: Path, endpoint: Endpoint) -> Iterator[None]:
    """Tell other commands which server `serve` uses. The user's own credentials are not written down."""
    record = json.dumps(asdict(endpoint))
    if endpoint.home or not endpoint.has_credentials:
        write_private(state_dir / "serve.json", record)
        yield
    else:
        from canarium.flows.handover import offering

        with offering(state_dir / "serve.sock", record):
            yield


def _is_served(state_dir: Path) -> bool:
    from filelock import FileLock, Timeout

    try:
        with FileLock(state_dir / "serve.lock", mode=0o600).acquire(timeout=0):
            # A killed `serve` left it. Removing it keeps two who look at once from seeing each other.
            (state_dir / "serve.json").unlink(missing_ok=True)
            return False
    except Timeout:
        return True


def _toml(path: Path) -> Table:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError):
        return {}


def _without_credentials(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError:
        return "PREFECT_API_URL"
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="").geturl()
