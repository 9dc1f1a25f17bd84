"""One scenario's flow against a bare Prefect flow of three tasks that make the same CalDAV calls.

Both run in this process, in turns, against one real Prefect server and one real Radicale.

    python benchmarks/flow_overhead.py [ROUNDS]
"""

import statistics
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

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
            client.delete(calendar, uid)
            assert not client.find(calendar, uid)

    @flow
    def bare() -> None:
        uid, start = uuid.uuid4().hex, datetime.now(UTC).replace(microsecond=0)
        calendar = exercise(uid, start)
        verify(calendar, uid, start)
        cleanup(calendar, uid)

    return bare


def main(rounds: int) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        radicale(USERNAME, CalDavProxy.secret) as url,
        CalDavProxy(url) as dav,
    ):
        dav.add_calendar("canary")
        canary = Harness(Path(folder), "calendar.round.trip", dav.tool_table(), calendar_name="canary")
        with canary.assembly() as assembly, flow_launcher(assembly.config, Cancellation(), print) as launcher:
            (plan,) = assembly.plans()
            tool = assembly.tools["caldav"]
            assert isinstance(tool, CalDavTool)

            def scenario() -> None:
                run = launcher.run(assembly, plan, RunOptions())
                assert run and run.outcome == "passed" and run.prefect_flow_run_id

            contenders = {"bare flow": bare_flow(tool), "canarium": scenario}
            seconds: dict[str, list[float]] = {name: [] for name in contenders}
            for _ in range(rounds + 1):
                for name, contender in contenders.items():
                    time.sleep(1)  # Lets the server record the other's task runs first.
                    began = time.perf_counter()
                    contender()
                    seconds[name].append(time.perf_counter() - began)
    medians = {name: statistics.median(times[1:]) for name, times in seconds.items()}
    for name, median in medians.items():
        print(f"{name:<10} {median * 1000:6.0f} ms")
    print(f"ratio      {medians['canarium'] / medians['bare flow']:6.2f}  (target: at most 1.3)")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 15)
