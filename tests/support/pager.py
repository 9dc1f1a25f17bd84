"""An installation whose verdicts a test dictates, on a clock that it moves."""

import uuid
from datetime import UTC, datetime, timedelta

from click.testing import CliRunner

from canarium.alerts.backlog import backlog
from canarium.alerts.delivery import deliver_notices
from canarium.alerts.muting import mute, unmute
from canarium.alerts.raising import conclude
from canarium.cli import main
from canarium.config.document import load_config
from canarium.evidence.runs import save_run
from canarium.evidence.store import Store
from canarium.evidence.tables import RunRow
from canarium.evidence.verdicts import Outcome, Phase, Verdict

SCENARIO, PROFILE = "shop.order", "production"

VERDICTS = {
    "+": Verdict(Outcome.PASSED),
    "-": Verdict(Outcome.FAILED, "Unreachable", Phase.EXERCISE, "A hint."),
    "c": Verdict(Outcome.CLEANUP_FAILED, "NotProvenGone", Phase.CLEANUP, "A hint."),
    "s": Verdict(Outcome.SKIPPED),
}


class Pager:
    def __init__(self, folder, database_url=None):
        self.path, self.database_url, self.store = folder / "canarium.toml", database_url, None
        self.time = datetime(2031, 1, 1, tzinfo=UTC)

    def configure(self, *urls, canary="", tables=""):
        self.path.write_text(
            f'[canary]\ntarget_profile = "{PROFILE}"\nscenario_ids = ["{SCENARIO}", "mail.send"]\n{canary}\n'
            f"[profiles.{PROFILE}]\n[profiles.staging]\n[notify]\nurls = {list(urls)}\n{tables}"
        )
        self.restart()

    def restart(self):
        if self.store:
            self.store.close()
        self.config = load_config(self.path)
        self.store = Store(self.config.state_dir, self.database_url, lambda: self.time, self.config.name)

    def wait(self, **duration):
        self.time += timedelta(**duration)
        return self.deliver()

    def record(self, sign, scenario=SCENARIO, profile=PROFILE, seconds=1):
        self.time += timedelta(minutes=1)
        row = RunRow(
            run_id=str(uuid.uuid4()),
            scenario_id=scenario,
            target_profile=profile,
            evidence_kind="operational",
            code_revision="",
            config_revision="",
            lease_token="",
            started_at=self.time,
            phase_seconds={"exercise": seconds},
        )
        with self.store.write() as session:
            conclude(self.config, session, row, VERDICTS[sign], self.time)
            save_run(session, row)
        return row.run_id

    def run(self, signs, *pair, **options):
        """`+` passes, `-` fails, `c` fails in cleanup and `s` is skipped. Returns the last run's ID."""
        for sign in signs:
            run_id = self.record(sign, *pair, **options)
            self.deliver()
        return run_id

    def deliver(self):
        return deliver_notices(self.config, self.store)

    def mute(self, pattern="*", profile=None, minutes=60):
        return mute(self.config, self.store, pattern, minutes * 60, profile)

    def unmute(self, pattern="*"):
        unmute(self.store, pattern)

    def kept(self):
        with self.store.read() as session:
            return [
                (n.kind, n.state) for n in backlog(self.config, session, self.time, everything=True).notices
            ]


def route(match, receiver):
    return f'[[notify.routes]]\nmatch = {match}\nurls = ["{receiver.apprise_url}"]\n'


def kinds(receiver):
    return [title.split()[-1] for title in receiver.titles]


def command(path, *arguments):
    return CliRunner().invoke(main, [*arguments, "--config", str(path)], catch_exceptions=False)
