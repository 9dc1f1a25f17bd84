"""An installation after a bad month, at any scale. Its records are copies of those of real runs and calls."""

import random
import uuid
from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import islice
from pathlib import Path

from projects import write_project
from sqlmodel import Session, SQLModel, insert, select

from canarium.agents.agent import Agent
from canarium.alerts.raising import conclude
from canarium.evidence.action_tables import AuditRow, IntentRow
from canarium.evidence.leftover_tables import LeftoverRow
from canarium.evidence.runs import save_run, standing_of
from canarium.evidence.tables import IncidentRow, RunRow
from canarium.evidence.tallies import duration_key
from canarium.evidence.verdicts import Outcome, Verdict
from canarium.fakes.faults import Fault
from canarium.fakes.matrix import ROOM_ID, FakeMatrix
from canarium.fakes.notices import NoticeReceiver
from canarium.fakes.tracker import FakeTracker
from canarium.runner.assembly import Assembly
from canarium.runner.lifecycle import run_scenario
from canarium.runner.proof import new_tag

# For each unit of scale.
SCENARIOS = 3
RUNS = AUDIT_ROWS = 1000
ENDED_INCIDENTS = SETTLED_CALLS = 100
LEFTOVERS = 10
HELD_CALLS = 5

TARGETS = ("canary", "europe", "asia", "staging")
LITTERING = "tracker0.round.trip"
"""The scenario that has all the leftovers: writes that were never answered, and never stored."""

_PASSED = Verdict(Outcome.PASSED)
_TABLES = """
{targets}
[workspaces.assistant]
profiles = ["chat"]

[profiles.chat]
tools = ["matrix"]
capabilities."chat.matrix.message.send" = "needs_human"

{matrix}
[notify]
urls = ["{receiver}"]
"""


def install(
    folder: Path, scale: int, tracker: FakeTracker, matrix: FakeMatrix, receiver: NoticeReceiver
) -> None:
    """Every canary has had an incident that the receiver has yet to hear of, and a third are still failing."""
    targets = "".join(f'[canary.targets.{t}]\n[profiles.{t}]\ntools = ["tracker"]\n' for t in TARGETS[1:])
    tables = _TABLES.format(targets=targets, matrix=matrix.tool_table(), receiver=receiver.apprise_url)
    write_project(folder, tracker, SCENARIOS * scale, 'enabled = true\nschedule = "0 * * * *"\n', tables)
    with Agent("assistant", folder / "canarium.toml") as agent:
        agent.call("matrix_send_message", {"room_id": ROOM_ID, "body": "The build is green again. " * 10})
    with Assembly.load(folder / "canarium.toml") as assembly:
        for faults in ({Fault.LATE_WRITE}, set()):
            tracker.faults = faults
            run_scenario(assembly, assembly.plan(LITTERING))
        with assembly.store.write() as session:
            month = _Month(assembly, session, scale)
            month.add_history()
            month.add_bad_days()
            month.add_leftovers()
            month.add_calls()


class _Month:
    def __init__(self, assembly: Assembly, session: Session, scale: int) -> None:
        self.assembly, self.session, self.scale = assembly, session, scale
        self.now, self.random = assembly.store.now(), random.Random(scale)
        self.failed, self.passed = (row.model_dump(exclude={"id"}) for row in session.exec(select(RunRow)))

    def add_history(self) -> None:
        """Old runs and incidents, which only the listings read."""
        self._copy(RunRow, self.passed, self._runs(RUNS * self.scale))
        incidents = (
            {key: run[key] for key in ("scenario_id", "target_profile", "started_at")}
            | dict.fromkeys(("first_run_id", "last_run_id", "recovery_run_id"), run["run_id"])
            | {"ended_at": run["started_at"] + timedelta(hours=1)}
            for run in self._runs(ENDED_INCIDENTS * self.scale)
        )
        self._copy(IncidentRow, {"owner": self.assembly.store.owner, "failed_runs": 1}, incidents)

    def add_bad_days(self) -> None:
        """Verdicts that go through the product's own code, which derives the rest from them."""
        failure = Verdict(Outcome.FAILED, *map(self.failed.get, ("error_class", "failed_phase", "hint")))
        for number, pair in enumerate(self.assembly.pairs):
            durations = {duration_key(self._seconds()): 1 for _ in range(200)}
            standing_of(self.session, *pair, self.now).durations = durations
            for hours, fails in ((100, False), (20, True), (0, number % 3 == 1)):
                at = self.now - timedelta(hours=hours)
                row = RunRow(**(self.failed if fails else self.passed) | self._run(pair, at))
                conclude(self.assembly.config, self.session, row, failure if fails else _PASSED, at)
                save_run(self.session, row)

    def add_leftovers(self) -> None:
        times = (self.now - timedelta(hours=2, minutes=n) for n in range(LEFTOVERS * self.scale))
        changes = (
            {"tag": new_tag(), **dict.fromkeys(("created_at", "written_at", "attempted_at"), at)}
            for at in times
        )
        self._copy(LeftoverRow, self._first(LeftoverRow), changes)

    def add_calls(self) -> None:
        audit = self._first(AuditRow) | {"id": None}
        self._copy(AuditRow, audit, ({} for _ in range(AUDIT_ROWS * self.scale)))
        held = self._first(IntentRow) | {"expires_at": self.now + timedelta(days=1)}
        settled = held | {"status": "denied", "payload": None, "resolved_at": self.now}
        for intent, count in ((settled, SETTLED_CALLS), (held, HELD_CALLS)):
            ids = (f"act{self.random.randbytes(8).hex()}" for _ in range(count * self.scale))
            self._copy(IntentRow, intent, ({"id": each, "request_id": each} for each in ids))

    def _runs(self, count: int) -> Iterator[dict[str, object]]:
        pairs, began = self.assembly.pairs, self.now - timedelta(days=30)
        return (
            self._run(pairs[n % len(pairs)], began + timedelta(days=25) * n / count) for n in range(count)
        )

    def _run(self, pair: tuple[str, str], at: object) -> dict[str, object]:
        return {
            "run_id": str(uuid.UUID(bytes=self.random.randbytes(16))),
            "scenario_id": pair[0],
            "target_profile": pair[1],
            "started_at": at,
            "completed_at": at,
            "phase_seconds": {"exercise": self._seconds(), "verify": 0.1, "cleanup": 0.2},
        }

    def _seconds(self) -> float:
        return round(self.random.lognormvariate(-1, 0.6), 3)

    def _first(self, table: type[SQLModel]) -> dict[str, object]:
        return self.session.exec(select(table)).first().model_dump()

    def _copy(
        self, table: type[SQLModel], row: dict[str, object], changes: Iterable[dict[str, object]]
    ) -> None:
        copies = (row | each for each in changes)
        while batch := list(islice(copies, 5000)):
            self.session.connection().execute(insert(table), batch)
