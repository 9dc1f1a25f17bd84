"""What a run pays for its notices in a bad hour: many incidents open, or a long backlog for a dead receiver."""

import json
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from measuring import Comparison, call, in_turns

from canarium.alerts.delivery import deliver_notices
from canarium.alerts.raising import conclude
from canarium.config.document import Config, load_config
from canarium.evidence.runs import save_run
from canarium.evidence.store import Store, utc_now
from canarium.evidence.tables import RunRow
from canarium.evidence.verdicts import Outcome, Phase, Verdict
from canarium.fakes.notices import NoticeReceiver

SCENARIOS = 500
FLAPS = 5

_PASSED, _FAILED = Verdict(Outcome.PASSED), Verdict(Outcome.FAILED, "Unreachable", Phase.EXERCISE, "A hint.")


def installation(folder: Path, url: str, scenarios: int, verdicts: list[Verdict]) -> tuple[Config, Store]:
    names = [f"service{number}.round.trip" for number in range(scenarios)]
    folder.mkdir()
    (folder / "canarium.toml").write_text(
        f'[canary]\ntarget_profile = "p"\nscenario_ids = {json.dumps(names)}\n[profiles.p]\n[notify]\nurls = ["{url}"]'
    )
    config = load_config(folder / "canarium.toml")
    store = Store(config.state_dir)
    blank = dict.fromkeys(("code_revision", "config_revision", "lease_token"), "")
    with store.write() as session:
        for number, (verdict, name) in enumerate((verdict, name) for verdict in verdicts for name in names):
            pair = {"scenario_id": name, "target_profile": "p"}
            row = RunRow(
                run_id=str(number), evidence_kind="operational", started_at=utc_now(), **pair, **blank
            )
            conclude(config, session, row, verdict, utc_now())
            save_run(session, row)
    return config, store


def compare(folder: Path, repeats: int) -> Iterator[Comparison]:
    for name, verdicts, is_down, work in (
        ("open", [_PASSED, _FAILED], False, f"{SCENARIOS} incidents open and told"),
        (
            "down",
            [_PASSED, _FAILED] * FLAPS,
            True,
            f"{SCENARIOS * (2 * FLAPS - 1)} notices for a dead receiver",
        ),
    ):
        with NoticeReceiver() as receiver:
            receiver.down = is_down
            sites = [
                installation(folder / f"{name}{n}", receiver.apprise_url, n, verdicts) for n in (SCENARIOS, 1)
            ]
            with closing(sites[0][1]), closing(sites[1][1]):
                costs = in_turns([partial(call, partial(deliver_notices, *site)) for site in sites], repeats)
        yield Comparison(f"Delivery after a run, with {work}", "one scenario's", *costs)
