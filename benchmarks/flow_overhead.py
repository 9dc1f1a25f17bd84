"""One scenario's flow against a bare Prefect flow of three tasks that make the same CalDAV calls.

Both run in this process, in turns, against one real Prefect server and one real Radicale.
"""

import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from measuring import Comparison, Cost, call, in_turns

from canarium.clients.deadline import Cancellation, Deadline
from canarium.fakes.caldav import USERNAME, CalDavProxy
from canarium.fakes.radicale import radicale
from canarium.flows.session import flow_launcher
from canarium.providers.caldav.client import CalDavClient
from canarium.providers.caldav.models import Event
from canarium.providers.caldav.settings import CalDavTool
from canarium.runner.lifecycle import RunOptions
from canarium.testing import Harness

MINUTE = timedelta(minutes=1)


def bare_flow(tool: CalDavTool) -> Callable[[], None]:
    from prefect import flow, task

    def connect() -> closing[CalDavClient]:
        return closing(CalDavClient(tool, Deadline(60)))

    @task
    def exercise(uid: str, start: datetime) -> str:
        with connect() as client:
            calendar = client.account.calendar("canary").id
            client.create(calendar, Event(uid, f"Canary {uid}", "A test event.", start, start + MINUTE))
        return calendar

    @task
    def verify(calendar: str, uid: str, start: datetime) -> None:
        with connect() as client:
            assert client.find(calendar, uid) and client.between(calendar, start - MINUTE, start + MINUTE)

    @task
    def cleanup(calendar: str, uid: str) -> None:
        with connect() as client:
            assert client.account and client.find(calendar, uid)
            client.delete(calendar, uid, permanently=True)
            assert not client.find(calendar, uid)

    @flow
    def bare() -> None:
        uid, start = uuid.uuid4().hex, datetime.now(UTC).replace(microsecond=0)
        calendar = exercise(uid, start)
        verify(calendar, uid, start)
        cleanup(calendar, uid)

    return bare


def after_a_pause(flow: Callable[[], None]) -> Cost:
    time.sleep(1)  # Lets the server record the other's task runs first.
    return call(flow)


def compare(folder: Path, repeats: int) -> Iterator[Comparison]:
    with radicale(USERNAME, CalDavProxy.secret) as url, CalDavProxy(url) as dav:
        dav.add_calendar("canary")
        canary = Harness(folder, "calendar.round.trip", dav.tool_table(), calendar_name="canary")
        say = partial(print, file=sys.stderr)
        with canary.assembly() as assembly, flow_launcher(assembly.config, Cancellation(), say) as launcher:
            (plan,) = assembly.plans()
            tool = assembly.tools["caldav"]
            assert isinstance(tool, CalDavTool)

            def scenario() -> None:
                run = launcher.run(assembly, plan, RunOptions())
                assert run and run.outcome == "passed" and run.prefect_flow_run_id, run

            flows = [partial(after_a_pause, flow) for flow in (scenario, bare_flow(tool))]
            costs = in_turns(flows, 3 * repeats)
    yield Comparison("The flow of `calendar.round.trip`", "a bare flow of three tasks", *costs, 1.3)
