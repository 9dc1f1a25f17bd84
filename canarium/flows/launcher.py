"""Run flows in this process, without ever waiting long for Prefect. `canarium run` and the worker both do it so."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from contextvars import copy_context
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

from prefect import Flow, State
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import FlowRun
from prefect.events.worker import EventsWorker
from prefect.flow_engine import run_flow
from prefect.logging.handlers import APILogWorker
from prefect.states import Pending

from canarium.clients.deadline import Cancellation, Deadline
from canarium.evidence.runs import RunRecord
from canarium.flows.admission import admit
from canarium.flows.canary import scenario_flow
from canarium.flows.client import in_background
from canarium.flows.endings import NotRun, state_after, state_of
from canarium.flows.endpoint import Endpoint
from canarium.flows.hosting import HOST, Host, run_name
from canarium.flows.naming import Pair, parameters, scenario_tags
from canarium.flows.rest import PrefectApi, PrefectUnavailable
from canarium.runner.assembly import Assembly
from canarium.runner.lifecycle import AlreadyRunning, RunOptions, make_run
from canarium.runner.plans import Plan

START_SECONDS = 60
END_SECONDS = 30


class Launcher:
    """Make it inside `prefect_client`. Any thread may use it."""

    def __init__(self, client: SyncPrefectClient, endpoint: Endpoint, say: Callable[[str], None]) -> None:
        self.gave_up = False
        """Whether Prefect was left with unfinished work, for which Python's own exit would wait."""
        self._client, self._api, self._say = client, PrefectApi(endpoint, 10), say
        self._context = copy_context()
        # Creating flow runs side by side locks the database of a server on SQLite.
        self._starting = threading.Lock()
        self._is_down = False

    def run(self, assembly: Assembly, plan: Plan, options: RunOptions) -> RunRecord | None:
        """Like `run_scenario`, in a new flow run."""
        return self.launch(Host(assembly, options), (plan.scenario_id, plan.profile), None)

    def launch(self, host: Host, pair: Pair, flow_run: FlowRun | None) -> RunRecord | None:
        """Run the pair in this pending flow run, or in a new one; without the flow, if Prefect does not start it."""

        def run_its_flow() -> State[Any]:
            nonlocal flow_run
            flow = scenario_flow(pair[0])
            if flow_run is None:
                # It is created with its name, so Prefect need not rename it. `with_options` ignores None.
                flow = copy(flow)
                flow.flow_run_name = None
                tags = scenario_tags(host.assembly.config, *pair)
                flow_run = self._client.create_flow_run(
                    flow, run_name(pair[0]), parameters(pair), tags=tags, state=Pending()
                )
            return run_hosted(flow, flow_run, host, parameters(pair))

        if flow_run:  # Prefect has only just handed it over.
            self._is_down = False
            host.options = replace(
                host.options, taken_at=flow_run.state.timestamp if flow_run.state else None
            )
        ended: Future[Any] = Future()
        with self._starting:
            if self._is_down or host.options.cancellation.requested:
                ended.set_result(None)
            else:
                ended = self._in_background(run_its_flow)
                self._wait([host.begun, ended], START_SECONDS, host.options.cancellation)
        try:
            record = (
                self._run_without_flow(host, pair, flow_run) if host.begun.cancel() else host.record.result()
            )
        except BaseException as error:
            self._see_it_end(ended, flow_run, state_after(error))
            if isinstance(error, NotRun | AlreadyRunning):
                return None
            raise
        self._see_it_end(ended, flow_run, state_of(record))
        return record

    def flush(self) -> None:
        """Send the task runs and logs that are still queued."""
        drains = [self._in_background(worker.drain_all) for worker in (EventsWorker, APILogWorker)]
        for drained in drains:
            self._wait([drained], END_SECONDS)

    def _run_without_flow(self, host: Host, pair: Pair, flow_run: FlowRun | None) -> RunRecord:
        plan, options = host.assembly.plan(*pair), host.options
        if flow_run:
            plan, options = admit(host.assembly, *pair, flow_run, options)
            with suppress(PrefectUnavailable):
                if not self._is_down and self._api.flow_run(str(flow_run.id)).state_type.startswith("CANCEL"):
                    options = replace(options, cancellation=Cancellation())
                    options.cancellation.cancel()
        if not options.cancellation.requested:
            self._say(f"Prefect did not start the flow of {plan.scenario_id}, so it runs without one.")
        return make_run(host.assembly, plan, options)

    def _see_it_end(self, ended: Future[Any], flow_run: FlowRun | None, state: State[Any]) -> None:
        """Prefect refuses some endings, such as that of a run which passed while it was being cancelled."""
        self._wait([ended], END_SECONDS)
        reported = ended.result() if ended.done() and not ended.exception() else None
        if flow_run and not self._is_down and not (reported and reported.type == state.type):
            force = partial(self._client.set_flow_run_state, flow_run.id, state, force=True)
            self._wait([self._in_background(force)], END_SECONDS)

    def _in_background(self, work: Callable[[], Any]) -> Future[Any]:
        return self._context.copy().run(in_background, work)

    def _wait(
        self, any_of: list[Future[Any]], seconds: float, cancellation: Cancellation | None = None
    ) -> None:
        """A slow server gets the whole time, and a dead one next to none."""
        patience = Deadline(seconds)
        while not wait(any_of, 0.1 if self._is_down else 2, "FIRST_COMPLETED").done:
            if patience.left <= 0 or (cancellation and cancellation.requested) or not self._answers():
                self.gave_up = True
                return

    def _answers(self) -> bool:
        if not self._is_down:
            try:
                self._api.send("GET", "/health")
            except PrefectUnavailable as error:
                if not self._is_down:
                    self._is_down = True
                    self._say(f"{error} The evidence is stored all the same.")
        return not self._is_down


def run_hosted(flow: Flow[..., Any], flow_run: FlowRun, host: Host, arguments: dict[str, str]) -> State[Any]:
    HOST.set(host)
    # Given a deployment, Prefect opens a socket to hear of a suspension, and waits for ever if the server has
    # gone. A run is never suspended, since it holds a lease and perhaps a test item.
    unwatched = flow_run.model_copy(update={"deployment_id": None, "parameters": arguments})
    state = run_flow(flow, unwatched, return_type="state")
    assert isinstance(state, State)
    return state
