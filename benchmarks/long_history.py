"""`canarium api` over a million stored runs beside ten thousand, on SQLite and on PostgreSQL."""

import random
import sys
import uuid
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import islice
from pathlib import Path

import psycopg
from alembic import command
from alembic.config import Config
from measuring import CANARIUM, ROOT, Comparison, in_turns, process, worst
from projects import api_of, write_project
from sqlalchemy import MetaData, Table, create_engine

from canarium.evidence import migrations
from canarium.fakes.tracker import FakeTracker

sys.path.append(str(ROOT))
from tests.support.postgres import postgres_server

SIZES = (1_000_000, 10_000)
SCENARIOS = 10
PATHS = {
    "`/canaries/report`": "/canaries/report",
    "`/canaries/runs`": "/canaries/runs",
    "`/canaries/runs`, an old page": "/canaries/runs?cursor=500",
    "`/canaries/runs` of one scenario, an old page": "/canaries/runs?scenario_id=retired.round.trip&cursor=500",
    "`/canaries/runs` of a scenario retired long ago": "/canaries/runs?scenario_id=retired.round.trip",
    "`/canaries/runs` that failed": "/canaries/runs?outcome=failed&limit=5",
    "`/canaries/runs` between two times": "/canaries/runs?since=9h&until=8h&limit=5",
    "`/canaries/runs` on a profile with none": "/canaries/runs?profile=staging",
    "`/canaries/scenarios/ID`": "/canaries/scenarios/tracker1.round.trip",
    "The dashboard": "/",
    "`/metrics`": "/metrics",
}


def runs(count: int) -> Iterator[dict[str, object]]:
    """Each scenario once a minute, up to now. The oldest tenth are of a scenario that ran no more."""
    rng, now, regressed = random.Random(count), datetime.now(UTC).replace(tzinfo=None), set()
    for number in range(count):
        name = "retired" if number < count // 10 else f"tracker{number % SCENARIOS}"
        at = now - timedelta(days=8 * (name == "retired"), minutes=(count - number) / SCENARIOS)
        failed = number % 997 == 996
        yield {
            "run_id": str(uuid.UUID(int=rng.getrandbits(128))),
            "scenario_id": f"{name}.round.trip",
            "target_profile": "canary",
            "action_ids": [f"{name}.issue.create"],
            "evidence_kind": "operational",
            **dict.fromkeys(("code_revision", "config_revision", "lease_token"), "old"),
            "started_at": at,
            "completed_at": at,
            "outcome": "failed" if failed else "passed",
            "evidence_refs": [],
            "phase_seconds": {"exercise": round(rng.lognormvariate(-1, 0.6), 3)},
            "is_establishment_failure": False,
            "is_regression": failed,
            "starts_regression": failed and name not in regressed,
            "is_recovery": not failed and name in regressed,
        }
        (regressed.add if failed else regressed.discard)(name)


def write_old_store(url: str, count: int) -> None:
    """In the schema of 0.1.0, so that the history is counted as a user's would be."""
    engine = create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    with engine.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(Path(migrations.__file__).parent))
        command.upgrade(config, "0002")
        table, rows = Table("canarium_runs", MetaData(), autoload_with=connection), runs(count)
        while batch := list(islice(rows, 10_000)):
            connection.execute(table.insert(), batch)
    engine.dispose()


def prepare(folder: Path, size: int, url: str) -> None:
    """An old store, migrated by the real runs that bring it to `size`."""
    with FakeTracker() as tracker:
        (write_project(folder, tracker, SCENARIOS) / ".canarium").mkdir()
        write_old_store(url or f"sqlite:///{folder}/.canarium/canarium.db", size - SCENARIOS)
        cost = process(folder, CANARIUM, "run", "--direct", CANARIUM_DATABASE_URL=url)
        print(f"Migrating {folder.name} and running: {cost}", file=sys.stderr)
    if url:
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("VACUUM ANALYZE")  # As autovacuum would have by now.


def compare_stores(folder: Path, name: str, urls: list[str], repeats: int) -> Iterator[Comparison]:
    with ExitStack() as stack:
        servers = []
        for size, url in zip(SIZES, urls, strict=True):
            prepare(project := folder / f"{name}-{size}", size, url)
            servers.append(stack.enter_context(api_of(project, url)))
        rows = []
        for label, path in PATHS.items():
            costs = in_turns([partial(server.request, path) for server in servers], 10 * repeats)
            rows.append(
                Comparison(f"{label}, {name}, {SIZES[0]:,} runs", f"{SIZES[1]:,} runs", *costs, 1.5, 1.5)
            )
    yield worst(rows, f"{len(rows)} addresses")


def compare(folder: Path, repeats: int) -> Iterator[Comparison]:
    yield from compare_stores(folder, "SQLite", ["", ""], repeats)
    with postgres_server() as port:
        server = f"postgresql://postgres@127.0.0.1:{port}"
        with psycopg.connect(server, autocommit=True) as connection:
            for size in SIZES:
                connection.execute(f"CREATE DATABASE runs_{size}")
        yield from compare_stores(folder, "PostgreSQL", [f"{server}/runs_{n}" for n in SIZES], repeats)
