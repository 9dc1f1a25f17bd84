"""`serve` and two workers on one PostgreSQL, with two targets, and a second config in the same folder."""

import json
import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from unittest.mock import patch

import tomlkit
from sqlmodel import select

from benchmarks.fault_campaign.counts import Count, Findings
from benchmarks.fault_campaign.databases import Postgres
from benchmarks.fault_campaign.leaks import SECRET
from benchmarks.fault_campaign.notices import Receiver
from benchmarks.fault_campaign.witness import Witness, tracker_scenario, tracker_witness
from benchmarks.fault_campaign.workers import Job, Worker, command
from canarium.evidence.leftover_tables import LeftoverRow
from canarium.evidence.store import Store
from canarium.evidence.tables import RunRow
from canarium.fakes.faults import Kind
from canarium.flows.naming import origin_of, tagged_scenario
from canarium.testing import Harness
from tests.support.cables import Cable
from tests.support.prefect_servers import Command, Serve, ask, ended, eventually, yearly_from_yesterday

SCENARIOS = ("one.round.trip", "two.round.trip", "three.round.trip", "four.round.trip")
TARGETS = ("production", "staging")
PAIRS = [(scenario, target) for scenario in SCENARIOS for target in TARGETS]
FIRST = PAIRS[0]
"""The drills strike while its write is unanswered."""
NEIGHBOUR = "neighbour"
"""The other config. It has the first scenario too, on a profile of the same name."""
SETTLE_SECONDS = 10
PATIENCE_SECONDS = 600


class Cluster:
    def __init__(self, stack: ExitStack, folder: Path):
        self.folder, self.postgres, start = folder, Postgres(stack), stack.enter_context
        self._url = self.postgres.new_database()
        self._store = start(closing(Store(folder / "judge", self._url)))
        self.cable = start(Cable(self._url))
        keys = [*(("canarium", *pair) for pair in PAIRS), (NEIGHBOUR, *FIRST)]
        self.witnesses = {key: tracker_witness(stack, " ".join(key)) for key in keys}
        """A tracker for each config, scenario and target."""
        self.receivers = {"canarium": start(Receiver()), NEIGHBOUR: start(Receiver())}
        self.commands: list[Worker] = []
        self.killings: list[tuple[float, float]] = []
        self.findings, self.secrets, self.past_output = Findings(), [SECRET], ""
        self._configure()
        settings = {"PREFECT_HOME": str(folder / "home"), "PREFECT_WORKER_QUERY_SECONDS": "1"}
        start(patch.dict(os.environ, CANARIUM_DATABASE_URL=self.cable.url, **settings))
        self.serve = start(Serve(self.harness))
        self.workers = [start(Command(self.harness, "worker")) for _ in range(2)]
        stack.callback(self.cable.mend)
        # A newly selected scenario runs at once.
        eventually(
            lambda: sum(bool(run.outcome) for run in self.rows(RunRow)) >= len(PAIRS), PATIENCE_SECONDS
        )

    @property
    def services(self) -> list[Command]:
        return [self.serve, *self.workers]

    @property
    def receiver(self) -> Receiver:
        return self.receivers["canarium"]

    def expect(self, is_met, text: str):
        self.findings[Count.WRONG] += [] if is_met else [f"expected {text}"]

    def rows(self, table, *conditions):
        with self._store.read() as session:
            return list(session.exec(select(table).where(*conditions)))

    def runs_on(self, key: tuple[str, str, str]) -> list[RunRow]:
        runs = self.rows(RunRow, RunRow.scenario_id == key[1], RunRow.target_profile == key[2])
        return sorted((run for run in runs if Path(run.owner).stem == key[0]), key=lambda run: run.id)

    def on_record(self) -> set[str]:
        return {leftover.tag for leftover in self.rows(LeftoverRow)}

    def troubles(self) -> Counter[str]:
        """How often each title of a trouble notice has come."""
        titles = (notice["title"].removeprefix("Canarium: ") for notice in self.receiver.acknowledged)
        return Counter(title for title in titles if " trouble" in title)

    def deployments(self, state_dir=".canarium") -> dict[tuple[str, str], dict]:
        """Those of the `serve` with this state folder."""
        origin = origin_of(f"canarium-serve-{(self.folder / state_dir / 'serve.id').read_text()}")
        found = ask(self.serve.api, "deployments", deployments={"tags": {"all_": [origin]}})
        return {
            (tagged_scenario(each["tags"]), target): each
            for each in found
            for target in TARGETS
            if f"profile:{target}" in each["tags"]
        }

    def trigger(self, deployments, body=None) -> list[str]:
        """As the button in Prefect's UI does."""
        body = body or {"state": {"type": "SCHEDULED"}}
        paths = (f"/deployments/{each['id']}/create_flow_run" for each in deployments)
        return [self.serve.api.send("POST", path, body).json()["id"] for path in paths]

    def wait_for(self, flows: list[str]):
        for flow in flows:
            ended(self.serve.api, flow)

    def wave(self):
        """A flow of each scenario on each target."""
        self.wait_for(self.trigger(self.deployments().values()))

    @contextmanager
    def write_held(self) -> Iterator[Callable[[], object]]:
        """`FIRST`'s next write is stored, and not answered until the block ends. Yields a wait for it."""
        written, released = threading.Event(), threading.Event()

        def hold(kind):
            if kind is Kind.CREATE and not written.is_set():
                written.set()
                released.wait(PATIENCE_SECONDS)

        self.witnesses["canarium", *FIRST].on_request = hold
        try:
            yield lambda: eventually(written.is_set, PATIENCE_SECONDS)
        finally:
            written.set()
            released.set()

    def begin_wave(self, meanwhile: Callable[[], object]) -> list[str]:
        """With a run of the neighbour's too. `meanwhile` comes while `FIRST`'s write is unanswered."""
        with self.write_held() as written:
            neighbour = self.start("run", "--direct", config=NEIGHBOUR)
            flows = self.trigger(self.deployments().values())
            written()
            meanwhile()
        neighbour.join()
        return flows

    def start(self, *arguments, config="canarium") -> Worker:
        output = self.folder / "output" / f"{len(self.commands):04}"
        environment = {"CANARIUM_DATABASE_URL": self.cable.url}
        arguments = (*arguments, "--config", f"{config}.toml")
        self.commands.append(Worker(Job(command, arguments, self.folder, output, environment)))
        return self.commands[-1]

    def in_both_configs(self, *arguments):
        for each in [self.start(*arguments, config=config) for config in self.receivers]:
            each.join()

    def edit(self, change: Callable[[], object]):
        """Waits until `serve` and each worker have taken it up, and it is deployed."""

        def loads():
            loaded = [service.output().count("Loaded the") for service in self.services]
            return [*loaded, self.serve.output().count("Deployed the edited")]

        before = loads()
        change()
        eventually(lambda: all(now > then for now, then in zip(loads(), before, strict=True)))

    def restart(self, service: Command):
        service.process.wait()
        self.past_output += service.output()
        service.start()

    def note_killing(self, since: float):
        self.killings.append((since, time.time()))

    def _configure(self):
        folder = self.folder
        (folder / "output").mkdir(parents=True)
        (folder / "token").write_text(SECRET)
        tools = {pair: f"{pair[0].partition('.')[0]}-{pair[1]}" for pair in PAIRS}
        scenarios = {name: _on_tool(tools[name, TARGETS[0]]) for name in SCENARIOS}
        save_scenarios(folder / "scenarios.yaml", scenarios)
        save_scenarios(folder / f"{NEIGHBOUR}.yaml", {FIRST[0]: scenarios[FIRST[0]]})
        canary = {"settle": SETTLE_SECONDS, "timeout": 300, "cleanup_attempts": 2, "max_leftovers": 100}
        canary |= {"target_profile": TARGETS[0]}
        neighbour = {
            "canary": canary | {"scenario_ids": [FIRST[0]], "scenario_files": [f"{NEIGHBOUR}.yaml"]},
            "profiles": {TARGETS[0]: {"tools": [tools[FIRST]]}},
            "tools": {tools[FIRST]: _tool(self.witnesses[NEIGHBOUR, *FIRST], SECRET)},
            "notify": {"urls": [self.receivers[NEIGHBOUR].secret_url]},
        }
        (folder / f"{NEIGHBOUR}.toml").write_text(tomlkit.dumps(neighbour))
        tables = {
            "profiles": {
                target: {"tools": [tools[name, target] for name in SCENARIOS]} for target in TARGETS
            },
            "tools": {
                tools[pair]: _tool(self.witnesses["canarium", *pair], "${file:token}") for pair in PAIRS
            },
            "notify": {"urls": [self.receiver.secret_url]},
            "server": {"port": 0, "prefect_port": 0},
        }
        staging = {tools[name, TARGETS[0]]: tools[name, TARGETS[1]] for name in SCENARIOS}
        canary |= {
            "enabled": True,
            "schedule": yearly_from_yesterday(),
            "targets": {TARGETS[1]: {"tools": staging}},
        }
        canary |= {"scenario_ids": list(SCENARIOS), "scenario_files": ["scenarios.yaml"]}
        self.harness = Harness(folder, FIRST[0], tomlkit.dumps(tables), **canary)


def save_scenarios(file: Path, scenarios: dict):
    file.write_text(json.dumps({"schema_version": 1, "scenarios": scenarios}, indent=1))


def _on_tool(tool: str) -> dict:
    text = json.dumps(tracker_scenario()).replace('"tracker"', f'"{tool}"')
    return json.loads(text.replace('"tracker.', f'"{tool.partition("-")[0]}.'))


def _tool(witness: Witness, token: str):
    return {"type": "http", "url": witness.fake.url, "token": token}
