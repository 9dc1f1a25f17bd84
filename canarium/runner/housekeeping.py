"""The chores that keep an unattended installation honest. None of them needs Prefect."""

import threading
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from datetime import timedelta
from functools import partial

from canarium.alerts.delivery import deliver_notices
from canarium.alerts.journal_sending import send_journal
from canarium.alerts.trouble import STORE_TROUBLE, resolve_trouble
from canarium.clients.deadline import Cancellation, Deadline
from canarium.errors import ActionError, CanariumError, Cancelled, StoreError
from canarium.evidence.leases import acquire
from canarium.evidence.retention import prune
from canarium.evidence.runs import standing_of, standings
from canarium.evidence.store import patiently
from canarium.runner.assembly import Assembly
from canarium.runner.holding import hold, probe_store, report_store_trouble
from canarium.runner.leftovers import raise_leftover_alarms
from canarium.runner.overdue import note_staleness
from canarium.runner.setbacks import Setback
from canarium.runner.stores import check_database_url, take_over
from canarium.runner.sweep import SweepOptions, sweep

INTERVAL_SECONDS = 60
PING_SECONDS = 20

Chore = Callable[[Assembly, Cancellation], object]


class Housekeeper:
    """Gives each chore a thread of its own, so that a slow one holds up no other."""

    def __init__(self, cancellation: Cancellation, more: Mapping[str, Chore] = {}) -> None:
        self._chores: dict[str, Chore] = {
            "store": check_store,
            "sweep": lambda assembly, cancellation: sweep(assembly, SweepOptions(cancellation)),
            "notices": lambda assembly, _: send_notices(assembly),
            "heartbeat": ping_heartbeat,
            "pruning": lambda assembly, _: prune_runs(assembly),
            **more,
        }
        self._cancellation = cancellation
        self._setbacks = {name: Setback(f"Housekeeping ({name})") for name in self._chores}
        self._threads: dict[str, threading.Thread] = {}
        self._due: dict[str, Assembly] = {}

    @property
    def failing(self) -> list[str]:
        """The chores that failed the last time."""
        return [name for name, setback in self._setbacks.items() if setback.cause]

    def begin_round(self, assembly: Assembly) -> None:
        """Start each chore. One that is still at work goes again when it is done."""
        for name in self._chores:
            self._due[name] = assembly
            if name not in self._threads or not self._threads[name].is_alive():
                self._threads[name] = threading.Thread(target=self._do, args=(name,), daemon=True)
                self._threads[name].start()

    def wait(self, skip: Collection[str] = ()) -> None:
        for name in self._threads.keys() - skip:
            self._threads[name].join()

    def _do(self, name: str) -> None:
        with suppress(Cancelled):
            while not self._cancellation.requested and (assembly := self._due.pop(name, None)):
                with self._setbacks[name].surviving():
                    self._chores[name](assembly, self._cancellation)


def check_store(assembly: Assembly, cancellation: Cancellation) -> None:
    """Tell of an unusable store at the time, and of its return, however far off the next run is."""
    try:
        patiently(partial(probe_store, assembly.store), Deadline(INTERVAL_SECONDS, cancellation))
    except StoreError as error:
        report_store_trouble(assembly, error)
        raise
    resolve_trouble(assembly.config, assembly.store, STORE_TROUBLE)
    check_database_url(assembly.config, assembly.store)
    take_over(assembly.config, assembly.store)


def start_watching(assembly: Assembly) -> None:
    """Give each scheduled scenario a standing, so that one which never runs goes stale too."""
    if not assembly.config.canary.enabled:
        return
    with assembly.store.read() as session:
        known = {(standing.scenario_id, standing.target_profile) for standing in standings(session)}
    for pair in set(assembly.pairs) - known:
        if lease := hold(assembly, *pair, "watch"):
            with lease, lease.write() as session:
                standing_of(session, *pair, assembly.store.now())


def send_notices(assembly: Assembly) -> None:
    """Raise the alarms that are due, once each, and deliver all that is waiting."""
    send_journal(assembly.config, assembly.store.now())  # First, since the rest needs the store.
    start_watching(assembly)
    note_staleness(assembly)
    raise_leftover_alarms(assembly)
    if waiting := deliver_notices(assembly.config, assembly.store):
        raise CanariumError(f"Notices still undelivered: {waiting}. `canarium notify list` says why.")


def ping_heartbeat(assembly: Assembly, cancellation: Cancellation) -> None:
    """Silence is the alarm, so an installation that cannot store a verdict stays silent."""
    if (url := assembly.config.heartbeat_url) is None:
        return
    from canarium.clients.http import HttpClient
    from canarium.clients.logs import silence

    silence("httpx")
    if lease := acquire(assembly.store, "heartbeat", "heartbeat"):
        try:
            with lease, HttpClient(Deadline(PING_SECONDS, cancellation)) as client:
                client.request("GET", url.get_secret_value()).ok()
        except ActionError as error:
            raise CanariumError(f"The ping of canary.heartbeat_url failed: {error.error_class}.") from None


def prune_runs(assembly: Assembly) -> None:
    if (retention := assembly.config.canary.retention) is not None:
        prune(assembly.store, assembly.store.now() - timedelta(seconds=retention))
