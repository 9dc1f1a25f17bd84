"""What a flow needs from the process that it runs in: the config, and word of a cancel."""

import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from prefect import get_client
from prefect.context import FlowRunContext

from canarium.alerts.trouble import report_trouble, resolve_trouble, resolve_unloaded
from canarium.clients.deadline import Cancellation
from canarium.config.document import Config, load_config
from canarium.config.salvage import salvage_config
from canarium.errors import ConfigError
from canarium.evidence.runs import RunRecord
from canarium.flows.admission import admit
from canarium.flows.endings import NotRun, publish_evidence
from canarium.runner.assembly import Assembly
from canarium.runner.lifecycle import OpenRun, RunOptions, open_run
from canarium.runner.signals import cancel_on_signals
from canarium.runner.stores import store_of

WATCH_SECONDS = 3


def run_name(flow_name: str) -> str:
    return f"{flow_name} {datetime.now(UTC):%Y-%m-%d %H:%M:%S}Z"


FLOW_OPTIONS: dict[str, Any] = {
    "flow_run_name": lambda: run_name(_context().flow.name),  # type: ignore[union-attr]
    "retries": 0,
    "persist_result": False,
    "log_prints": False,
    "validate_parameters": False,
}
"""Whatever the installation's defaults are."""


@dataclass
class Host:
    """Canarium's side of one flow run."""

    assembly: Assembly
    options: RunOptions
    reads_config: bool = False
    """Whether the config was read for this flow run alone, so that there is no last good one."""
    begun: Future[None] = field(default_factory=Future)
    """The flow sets it as it opens the run. Cancelling it first keeps the flow from doing so."""
    record: Future[RunRecord] = field(default_factory=Future)


HOST: ContextVar[Host] = ContextVar("canarium_host")


@contextmanager
def current_host() -> Iterator[Host]:
    """The one that Canarium's launcher lent. On Prefect's process worker there is none, so the flow is its own."""
    if lent := HOST.get(None):
        yield lent
        return
    # In place of Prefect's handler, whose exception would fly past the cleanup.
    with cancel_on_signals() as cancellation:
        config = None
        try:
            with Assembly(config := load_config()) as assembly:
                yield Host(assembly, RunOptions(cancellation=cancellation), reads_config=True)
        except ConfigError as error:
            _report_config(config, error)
            raise


@contextmanager
def open_flow_run(scenario_id: str, profile: str) -> Iterator[OpenRun]:
    """`open_run` for the current flow run."""
    context = _context()
    assert context.flow and context.flow_run
    with current_host() as host:
        if not host.begun.set_running_or_notify_cancel():
            raise NotRun("TooLate", "the flow started too late, and the scenario ran without it")
        host.begun.set_result(None)
        try:
            with _cancellable(context.flow_run.id, host.options.cancellation) as cancellation:
                pair = scenario_id or context.flow.name, profile or host.assembly.profile
                options = replace(host.options, cancellation=cancellation)
                with open_run(host.assembly, *admit(host.assembly, *pair, context.flow_run, options)) as run:
                    yield run
        except BaseException as error:
            host.record.set_exception(error)
            raise
        host.record.set_result(run.record)
    publish_evidence(run.record)


def end_config_trouble(assembly: Assembly) -> None:
    """For a flow that has read the config, and found it usable."""
    resolve_trouble(assembly.config, assembly.store, "config")
    resolve_unloaded(assembly.config)


def _report_config(config: Config | None, error: ConfigError) -> None:
    with ExitStack() as stack:
        store = None
        with suppress(ConfigError):  # The database's URL may be what is wrong.
            # A salvaged config has no labels, so it must not route the notices that wait in the store.
            store = stack.enter_context(closing(store_of(config))) if config else None
        if config := config or salvage_config():
            report_trouble(
                config, store, "config", f"The config cannot be used, so runs are skipped.\n{error}"
            )


def _context() -> FlowRunContext:
    context = FlowRunContext.get()
    assert context
    return context


@contextmanager
def _cancellable(flow_run_id: UUID, outer: Cancellation) -> Iterator[Cancellation]:
    """A cancellation for this run alone: Prefect only marks a flow run as cancelling, and tells nobody."""
    own, woken, ended = Cancellation(), threading.Event(), threading.Event()
    own.requested, client = outer.requested, get_client(sync_client=True)

    def ask_prefect() -> None:
        while not ended.wait(WATCH_SECONDS):
            with suppress(Exception):
                state = client.read_flow_run(flow_run_id).state
                if state and (state.is_cancelling() or state.is_cancelled()):
                    woken.set()

    # Apart from the asking, so that a frozen Prefect cannot hold up a signal.
    def relay() -> None:
        woken.wait()
        if not ended.is_set():
            own.cancel()

    for watch in (ask_prefect, relay):
        threading.Thread(target=watch, name="canarium-cancel", daemon=True).start()
    try:
        with outer.waking(woken):
            yield own
    finally:
        ended.set()
        woken.set()
