"""`canarium serve`: a Prefect server, the deployments, a worker and the API, each kept going."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from canarium.api.server import RunningApi, serve_api
from canarium.clients.deadline import Cancellation, Deadline
from canarium.errors import Cancelled, StoreError
from canarium.evidence.store import make_state_dir
from canarium.flows.client import in_background
from canarium.flows.endpoint import Endpoint, announced, configured_endpoint, serving
from canarium.flows.naming import serve_pool
from canarium.flows.server import OwnServer
from canarium.private_files import write_private
from canarium.runner.assembly import Assembly
from canarium.runner.setbacks import Setback, repeat
from canarium.runner.signals import cancel_on_signals
from canarium.service.reloading import LiveConfig
from canarium.service.working import prepared, watch, working

if TYPE_CHECKING:
    from canarium.service.deployer import Deployer

DEPLOY_SECONDS = 5
"""How often the deployments are looked at. It grows by a second for every ten of them past fifty."""
MAX_LISTED = 50

Say = Callable[[str], None]


def serve(config: str | Path | None, say: Say, limit: int | None = None) -> None:
    """Serve until Ctrl-C or SIGTERM; call it on the main thread."""
    with cancel_on_signals() as cancellation, suppress(Cancelled), ExitStack() as stack:
        live = LiveConfig(config, cancellation)
        state_dir, server = live.assembly.config.state_dir, None
        with _writable(state_dir):
            stack.enter_context(serving(make_state_dir(state_dir)))
            identity = _identity(state_dir)
            if (endpoint := configured_endpoint()) is None:
                server = stack.enter_context(OwnServer(live.assembly.config, scheduling=True))
                endpoint = server.start(cancellation)
            pool = serve_pool(identity)
            stack.enter_context(announced(state_dir, replace(endpoint, pool=pool)))
        api = stack.enter_context(_Api(live.assembly, say))
        _print_prefect(endpoint, server, pool, say)
        client = stack.enter_context(prepared(live, endpoint))
        from canarium.service.deployer import Deployer

        is_up = (lambda: server.has_answered) if server else (lambda: True)
        worker, ended = stack.enter_context(working(live, client, pool, limit, cancellation, is_up))
        # On a shared server, another installation may well have a profile of the same name.
        deployer = Deployer(client, pool, "" if server else f"-{identity}", worker.has, cancellation)
        schedule = _Schedule(live, deployer, server, cancellation)
        in_background(partial(repeat, schedule.keep, Setback("Deploying"), cancellation))
        told = None
        while True:
            watch(ended, cancellation)
            api.keep(assembly := live.assembly)
            if schedule.deployed is assembly is not told and live.is_ready:
                say(f"{'Deployed the edited config.' if told else 'Ready.'} {_schedules(assembly)}")
                told = assembly


class _Schedule:
    def __init__(
        self, live: LiveConfig, deployer: "Deployer", server: OwnServer | None, cancellation: Cancellation
    ) -> None:
        self._live, self._deployer, self._server, self._cancellation = live, deployer, server, cancellation
        self._setback = Setback("Deploying")
        self._tried: Assembly | None = None
        self._pause = Deadline(0)
        self.deployed: Assembly | None = None

    def keep(self) -> None:
        """An edit, or the death of our own server, cuts the pause between two looks short."""
        assembly, server = self._live.assembly, self._server
        has_died = server and not server.is_alive and not self._setback.cause
        if assembly is self._tried and self._pause.left > 0 and not has_died:
            return
        self._tried, seconds = assembly, max(DEPLOY_SECONDS, len(assembly.pairs) / 10)
        with self._setback.surviving():
            if server:
                server.keep_alive(self._cancellation)
            self._deployer.deploy(assembly)
            self.deployed = assembly
        self._pause = Deadline(
            self._setback.retry_after or (DEPLOY_SECONDS if self._setback.cause else seconds)
        )


class _Api:
    """The API of the current config, started again if it stops."""

    def __init__(self, assembly: Assembly, say: Say) -> None:
        self._assembly, self._say = assembly, say
        self._stack = ExitStack()
        self._setback = Setback("The API")

    def __enter__(self) -> "_Api":
        self._running = self._stack.enter_context(serve_api(self._assembly))
        self._print(self._running)
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def keep(self, assembly: Assembly) -> None:
        previous = self._running
        if assembly is self._assembly and previous.is_alive():
            return
        with self._setback.surviving():
            self._stack.close()
            has_moved = assembly.config.server.port != self._assembly.config.server.port
            port = assembly.config.server.port or (0 if has_moved else previous.port)
            self._running = self._stack.enter_context(serve_api(assembly, port=port, previous=previous))
            self._assembly = assembly
            if self._running.url != previous.url:
                self._print(self._running)

    def _print(self, api: RunningApi) -> None:
        self._say(f"Dashboard and API: {api.url}")
        if self._assembly.config.server.token:
            self._say(f"  Log in with server.token from {self._assembly.config.path}.")


@contextmanager
def _writable(state_dir: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        where = error.filename or state_dir
        why = f"{error.strerror}. Check its owner and permissions, and that the disk has space"
        raise StoreError(f"{where}: the state folder cannot be used: {why}.") from None


def _identity(state_dir: Path) -> str:
    """Tells this state folder's deployments from all others, wherever the folder moves."""
    path = state_dir / "serve.id"
    if not (path.exists() and path.stat().st_size):
        write_private(path, secrets.token_hex(4))
    return path.read_text(encoding="utf-8").strip()


def _print_prefect(endpoint: Endpoint, server: OwnServer | None, pool: str, say: Say) -> None:
    say(f"Prefect UI: {endpoint.ui_url}")
    if server:  # Not the password itself, since this output is often a log.
        say(f"  Log in with the line in {server.login_file}.")
    else:
        say(f"  Other machines can help with: canarium worker --pool {pool}")


def _schedules(assembly: Assembly) -> str:
    if not assembly.config.canary.enabled:
        return "Nothing is scheduled, since canary.enabled is false."
    lines = ["Scheduled:"]
    for name, profile in assembly.pairs[:MAX_LISTED]:
        settings, where = assembly.settings(name, profile), f" on {profile}" * (len(assembly.targets) > 1)
        lines.append(f"  {name}{where}  {settings.schedule} ({settings.timezone})")
    if (more := len(assembly.pairs) - MAX_LISTED) > 0:
        lines.append(f"  and {more} more")
    return "\n".join(lines)
