"""One Canarium installation with its own servers and database, put through one round after another."""

import signal
import threading
import time
from contextlib import ExitStack, closing
from functools import partial
from itertools import count
from pathlib import Path

from sqlmodel import select

from benchmarks.fault_campaign.leaks import Leaks
from benchmarks.fault_campaign.processes.prefect_outages import Prefect, Relay
from benchmarks.fault_campaign.processes.rounds import Moment, Round, Send
from benchmarks.fault_campaign.processes.services import SENDS, Services
from benchmarks.fault_campaign.testimony import unrecorded
from benchmarks.fault_campaign.workers import Job, Worker, command, send
from canarium.evidence.leftover_tables import LeftoverRow
from canarium.evidence.store import Store
from canarium.evidence.tables import RunRow
from canarium.fakes.matrix import ROOM_ID
from canarium.testing import Harness
from tests.support.cables import Cable

SETTLE_SECONDS = 15
LONG_SECONDS = 120
# These keep a run waiting until that timeout, so it is made short.
STALLING = {
    "timeout": {
        "hang_after_write", "drip_after_write", "ignore_write", "corrupt_write", "stale_listing", "ignore_move",
        "never_deliver", "respell_tag", "replica",
    },
    "cleanup_timeout": {"ignore_delete", "trash_on_delete"},
}  # fmt: skip


class Installation:
    def __init__(
        self, stack: ExitStack, folder: Path, url, prefect: Prefect, *, google_over_mcp, disable=None
    ):
        self.folder, self.url, self.disable = folder, url, disable
        (folder / "output").mkdir(parents=True)
        self.services = services = Services(stack, folder, google_over_mcp=google_over_mcp)
        self.relay = stack.enter_context(Relay(prefect))
        self.leaks = Leaks(services.secrets)
        self.workers: list[Worker] = []
        self.runs: list[RunRow] = []
        self.round_ends: list[float] = []
        self.killings: list[tuple[float, float]] = []
        self.store_outages: list[tuple[float, float]] = []
        self._cable = stack.enter_context(Cable(url)) if url else None
        self._numbers = count()
        self._triggers = []
        self._paces: dict[str, float] = {}
        self._config = Harness(
            folder,
            "",
            services.tables,
            scenario_ids=list(services.scenarios),
            settle=SETTLE_SECONDS,
            cleanup_attempts=2,
            **services.settings,
        )
        self._config.notify(*(receiver.secret_url for receiver in services.receivers))
        for name, witness in services.witnesses.items():
            witness.on_request = partial(self._happened, name in services.agents, "request")
        for receiver in services.receivers:
            receiver.on_notice = partial(self._happened, False, "notice")

    def play(self, plan: Round):
        if plan.prefect:
            self.relay.prefect.revive()
        self._set_stage(plan)
        first, began = len(self.workers), time.time()
        if plan.store_outage and self._cable:
            self._at(plan.store_outage[0], partial(self._cut_off_store, plan.store_outage[1]))
        run = ("run", "--json", *(["--verbose"] if plan.verbose else []))
        if plan.prefect:
            runner = self._start(command, run, plan.kill, **self.relay.environment())
        else:
            runner = self._start(command, (*run, "--direct"), plan.kill)
        if plan.terminate:
            self._at(plan.terminate, partial(runner.signal, signal.SIGTERM))
        if outage := {"cut": self.relay.cut, "killed": self.relay.prefect.kill}.get(plan.prefect):
            self._at(plan.prefect_fails, outage)
        for name, delay, kill in plan.rivals:
            time.sleep(delay)
            self._start(command, (*run, "--direct") if name == "run" else (name,), kill)
        if plan.send:
            self._send(plan.send)
        for worker in self.workers[first:]:
            worker.join()
        self._triggers = []
        self.relay.mend()
        self.round_ends.append(time.time())
        for name, witness in self.services.scenarios.items():
            if min(self._timeouts(name, plan).values()) < LONG_SECONDS:
                witness.hurried.append((began, time.time()))
        if any(worker.status == -signal.SIGKILL for worker in self.workers[first:]):
            self.killings.append((began, time.time()))
        while self._cable and self._cable.is_cut:
            time.sleep(0.2)
        self.runs = sorted(self.rows(RunRow), key=lambda run: run.id)
        for run in (run for run in self.runs if run.outcome == "passed"):
            self._paces[run.scenario_id] = run.phase_seconds["exercise"] + run.phase_seconds["verify"]
        self.leaks.search_folder(self.folder / ".canarium")

    def finish(self):
        """Heal everything, wait for `settle`, and run until nothing is left that a later run could find."""
        self._set_stage(Round())
        for witness in self.services.witnesses.values():
            witness.come_to_rest()
        time.sleep(max(self.round_ends[-1] + SETTLE_SECONDS - time.time(), 0))
        for _ in range(1 if self.disable else 6):  # Each run looks for the twins of a few earlier ones.
            self.play(Round())
            self._command("sweep")
            if not any(unrecorded(witness, self.on_record()) for witness in self.services.scenarios.values()):
                break
        for reading in (("report", "--json"), ("runs", "--json"), ("leftovers", "--json")):
            self._command(*reading)
        self.leaks.search_folder(self.folder / ".canarium")

    def on_record(self) -> set[str]:
        return {leftover.tag for leftover in self.rows(LeftoverRow)}

    def was_in_doubt(self, notice) -> bool:
        return any(since <= notice["at"] <= until for since, until in (*self.killings, *self.store_outages))

    def rows(self, table):
        with closing(Store(self.folder / ".canarium", self.url)) as store, store.read() as session:
            return list(session.exec(select(table)))

    def _set_stage(self, plan: Round):
        limits = {name: self._timeouts(name, plan) for name in self.services.scenarios}
        self._config.configure(scenarios=limits)
        for name, witness in self.services.witnesses.items():
            witness.heal()
            if name in plan.faults:
                fault, after = plan.faults[name]
                witness.arm(fault, after=after, lag=plan.lag)
        for receiver, state in zip(self.services.receivers, plan.receivers, strict=True):
            receiver.state = state

    def _cut_off_store(self, seconds: float):
        self.store_outages.append((time.time() - 1, time.time() + seconds))
        self._cable.cut_for(seconds)

    def _timeouts(self, scenario, plan: Round):
        fault, _ = plan.faults.get(scenario, (None, 0))
        # By the machine's present pace, or a busy one would time runs out before they met their fault.
        short = 2 + self._paces.get(scenario, 2) * 2
        return {key: short if fault in faults else LONG_SECONDS for key, faults in STALLING.items()}

    def _send(self, plan: Send):
        text = f"Hello {plan.marker}"
        message = (
            {"room_id": ROOM_ID} if plan.service == "matrix" else {"to": "ann@example.net", "subject": text}
        )
        arguments = (plan.workspace, SENDS[plan.service], message | {"body": text}, plan.marker)
        agent = self._start(send, arguments, plan.kill)
        if plan.has_rival:
            self._start(send, arguments)
        agent.join()
        if agent.status:
            self._start(send, arguments)

    def _command(self, *arguments) -> Worker:
        worker = self._start(command, arguments)
        worker.join()
        return worker

    def _start(self, work, arguments, kill: Moment | None = None, **environment) -> Worker:
        environment |= {"CANARIUM_DATABASE_URL": self._cable.url} if self._cable else {}
        output = self.folder / "output" / f"{next(self._numbers):04}"
        commit = kill.number if kill and kill.unit == "commit" else None
        self.workers.append(
            worker := Worker(Job(work, arguments, self.folder, output, environment, self.disable, commit))
        )
        if kill:
            self._at(kill, partial(worker.signal, signal.SIGKILL), of_agent=work is send)
        return worker

    def _at(self, moment: Moment, strike, *, of_agent=False):
        if moment.unit == "second":
            threading.Timer(moment.number, strike).start()
        else:
            self._triggers.append((of_agent, moment, count(1), strike))

    def _happened(self, at_agent_service, *units):
        for of_agent, moment, counter, strike in self._triggers:
            if of_agent == at_agent_service and moment.unit in units and next(counter) == moment.number:
                strike()
