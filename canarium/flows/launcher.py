"""Run scenarios as flows in this process, without ever waiting long for Prefect."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import replace
from uuid import UUID

from prefect.context import SyncClientContext
from prefect.events.worker import EventsWorker
from prefect.flow_engine import run_flow_sync
from prefect.logging.handlers import APILogWorker
from prefect.states import Pending

from canarium.clients.deadline import Cancellation, Deadline
from canarium.clients.logs import silence
from canarium.evidence.runs import RunRecord
from canarium.flows.endpoint import Endpoint
from canarium.flows.naming import failure_state, final_state, scenario_tags
from canarium.flows.rest import PrefectApi, PrefectUnavailable, State
from canarium.flows.scenario import publish_evidence, run_in_flow, run_name, scenario_flow
from canarium.runner.assembly import Assembly
from canarium.runner.lifecycle import RunOptions, run_scenario
from canarium.runner.plans import Plan

START_SECONDS = 60
END_SECONDS = 30


class Launcher:
    """Prefect must have been imported under `Endpoint.client_environment`."""

    def __init__(self, endpoint: Endpoint, say: Callable[[str], None]) -> None:
        self.api = PrefectApi(endpoint, 10)
        self.gave_up = False
        """Whether Prefect was left with unfinished work, for which Python's own exit would wait."""
        self._say = say
        # Creating flow runs side by side locks the database of a server on SQLite.
        self._creating = threading.Lock()
        self._is_down = False
        logging.getLogger().handlers = [logging.NullHandler()]
        logging.captureWarnings(True)
        silence("prefect._internal")

    def run(
        self, assembly: Assembly, plan: Plan, options: RunOptions, flow_run_id: str | None = None
    ) -> RunRecord | None:
        """Like `run_scenario`, in a new flow run or in the pending one with that ID."""
        attempt = _Attempt(assembly, plan, options, self.api, flow_run_id)
        with self._creating:
            if not (self._is_down or options.cancellation.requested):
                _in_background(attempt.run_flow, attempt.ended)
                self._wait([attempt.begun, attempt.ended], START_SECONDS, options.cancellation)
        if attempt.claim.acquire(blocking=False):
            record = self._run_without_flow(attempt)
        else:
            wait([attempt.record])
            self._wait([attempt.ended], END_SECONDS)
            record = attempt.record.result()
        self._close(attempt, final_state(record))
        return record

    def flush(self) -> None:
        """Send the task runs and logs that are still queued."""

        def drain() -> None:
            EventsWorker.drain_all()
            APILogWorker.drain_all()

        drained: Future[object] = Future()
        _in_background(drain, drained)
        self._wait([drained], END_SECONDS)

    def _run_without_flow(self, attempt: "_Attempt") -> RunRecord | None:
        options = replace(attempt.options, prefect_flow_run_id=attempt.flow_run_id)
        with suppress(PrefectUnavailable):
            if attempt.flow_run_id and self.api.flow_run(attempt.flow_run_id).state_type.startswith("CANCEL"):
                options = replace(options, cancellation=Cancellation())
                options.cancellation.cancel()
        if not options.cancellation.requested:
            self._say(
                f"Prefect did not start the flow of {attempt.plan.scenario_id}, so it runs without one."
            )
        return run_scenario(attempt.assembly, attempt.plan, options)

    def _close(self, attempt: "_Attempt", state: State) -> None:
        """Prefect refuses some endings, such as that of a run which passed while it was being cancelled."""
        if attempt.flow_run_id and attempt.reported != state.type and not self._is_down:
            with suppress(PrefectUnavailable):
                self.api.set_state(attempt.flow_run_id, state)

    def _wait(
        self, any_of: list[Future[object]], seconds: float, cancellation: Cancellation | None = None
    ) -> None:
        """A slow server gets the whole time, and a dead one next to none."""
        patience = Deadline(seconds)
        while not wait(any_of, 0.1 if self._is_down else 1, "FIRST_COMPLETED").done:
            if patience.left <= 0 or (cancellation and cancellation.requested) or not self._answers():
                self.gave_up = True
                return

    def _answers(self) -> bool:
        if not self._is_down:
            try:
                self.api.send("GET", "/health")
            except PrefectUnavailable as error:
                if not self._is_down:
                    self._is_down = True
                    self._say(f"{error} The evidence is stored all the same.")
        return not self._is_down


class _Attempt:
    """One flow run. Whoever takes `claim` runs the scenario: the flow, or the launcher in its stead."""

    def __init__(
        self, assembly: Assembly, plan: Plan, options: RunOptions, api: PrefectApi, flow_run_id: str | None
    ) -> None:
        self.assembly, self.plan, self.options, self.api = assembly, plan, options, api
        self.flow_run_id = flow_run_id
        self.reported: str | None = None
        self.claim = threading.Lock()
        self.begun: Future[object] = Future()
        self.ended: Future[object] = Future()
        self.record: Future[RunRecord | None] = Future()

    def run_flow(self) -> None:
        name = self.plan.scenario_id
        flow = scenario_flow(name, self._body, names_runs=self.flow_run_id is not None)
        with SyncClientContext.get_or_create() as context:
            if self.flow_run_id:
                flow_run = context.client.read_flow_run(UUID(self.flow_run_id))
            else:
                tags = scenario_tags(name, self.plan.profile)
                flow_run = context.client.create_flow_run(flow, run_name(name), tags=tags, state=Pending())
                self.flow_run_id = str(flow_run.id)
            state = run_flow_sync(flow, flow_run, return_type="state")
        self.reported = state.type.value if state else None

    def _body(self) -> State:
        if not self.claim.acquire(blocking=False):
            return State(
                type="CANCELLED", message="The flow started too late, so the scenario ran without it."
            )
        self.begun.set_result(None)
        try:
            record = run_in_flow(self.assembly, self.plan, self.options, self.api, str(self.flow_run_id))
        except BaseException as error:
            self.record.set_exception(error)
            return failure_state(error)
        self.record.set_result(record)
        publish_evidence(record)
        return final_state(record)


def _in_background(work: Callable[[], object], ended: Future[object]) -> None:
    def run() -> None:
        with suppress(BaseException):  # Prefect's own signals are not Exceptions.
            work()
        ended.set_result(None)

    threading.Thread(target=run, name="canarium-flow", daemon=True).start()
