"""Apply the policy to the store: with each verdict, and as time passes."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cached_property

from sqlmodel import Session

from canarium.alerts import policy
from canarium.alerts.routes import Router, settings_of
from canarium.config.document import Config
from canarium.errors import ConfigError
from canarium.evidence.alarms import Alarm, Matter, alarms, pairs_with_told_leftovers, run_behind, save_alarm
from canarium.evidence.explanation import failed_step
from canarium.evidence.leftovers import Pair
from canarium.evidence.mutes import Mute, active_mutes, mute_of
from canarium.evidence.notices import CLOSERS, Facts, NoticeKind
from canarium.evidence.outbox import enqueue
from canarium.evidence.runs import RunRecord, record_verdict
from canarium.evidence.store import Store
from canarium.evidence.tables import RunRow
from canarium.evidence.verdicts import Verdict


def conclude(config: Config, session: Session, row: RunRow, verdict: Verdict, now: datetime) -> None:
    """Store a run's verdict and the notices that it calls for, in the caller's one transaction."""
    record_verdict(session, row, verdict, now)
    session.flush()  # The standing is locked before the alarms, as when staleness is noted.
    run, pair = RunRecord.model_validate(row), (row.scenario_id, row.target_profile)
    before = alarms(session, lock=True, scenario_id=row.scenario_id, target_profile=row.target_profile)
    look = Look(config, session, now)
    for topic in policy.OF_RUNS:
        if (bad := policy.is_bad(topic, run, settings_of(config, *pair))) is not None:
            matter = Matter(*pair, topic)
            look.count(matter, before.get(matter), bad, run)


def raise_due(config: Config, store: Store, pair: Pair | None = None) -> None:
    """Raise what has come due without a run, such as a reminder, or a notice that a mute kept back."""
    key = {"scenario_id": pair[0], "target_profile": pair[1]} if pair else {}
    with store.read() as session:
        if not Look(config, session, store.now()).all_due(alarms(session, lock=False, **key)):
            return
    with store.write() as session:
        look = Look(config, session, store.now())
        for matter, alarm, kind in look.all_due(alarms(session, lock=True, **key)):
            look.tell(matter, alarm, kind)


def raise_leftovers(session: Session, now: datetime, pair: Pair, lines: Iterable[str]) -> None:
    """Tell of overdue leftovers, in the transaction that marks them as notified. The end follows by itself."""
    alarm = Alarm(since=now, run_id="", bad_in_a_row=1, told_at=now)
    save_alarm(session, Matter(*pair, NoticeKind.LEFTOVER), alarm)
    enqueue(session, now, NoticeKind.LEFTOVER, pair[0], *lines, profile=pair[1])


class Look:
    """One look at the alarms, at one moment and in one transaction."""

    def __init__(self, config: Config, session: Session, now: datetime) -> None:
        self._config, self._session, self._now = config, session, now

    def count(self, matter: Matter, alarm: Alarm | None, bad: bool, run: RunRecord | None = None) -> None:
        """Move the alarm on by one finding, and raise what that calls for."""
        # A mute may have ended since the last look, and the news of that time is owed before today's.
        if alarm and not bad and alarm.told_at is None and (kind := self._due(matter, alarm)):
            alarm = self.tell(matter, alarm, kind)
        after = policy.counted(alarm, bad, run.run_id if run else "", self._now)
        if after and (kind := self._due(matter, after)):
            self.tell(matter, after, kind, run)
        elif after != alarm:
            save_alarm(self._session, matter, after)

    def all_due(self, found: dict[Matter, Alarm]) -> list[tuple[Matter, Alarm, NoticeKind]]:
        due = []
        for matter, alarm in found.items():
            is_cleaned = matter.topic is NoticeKind.LEFTOVER and matter[:2] not in self._with_leftovers
            if kind := self._due(matter, replace(alarm, good_in_a_row=1) if is_cleaned else alarm):
                due.append((matter, alarm, kind))
        return due

    def tell(
        self, matter: Matter, alarm: Alarm, kind: NoticeKind, run: RunRecord | None = None
    ) -> Alarm | None:
        """Raise the notice. Returns the alarm as it then stands."""
        scenario_id, profile, topic = matter
        if topic is NoticeKind.STALE:
            facts = Facts(since=alarm.since if alarm.run_id else None, topic=topic)
        else:
            run = run or (None if kind.closes else run_behind(self._session, alarm))
            facts = Facts(since=alarm.since, runs=alarm.bad_runs, run=run and _abridged(run), topic=topic)
        enqueue(self._session, self._now, kind, scenario_id, profile=profile, facts=facts)
        save_alarm(self._session, matter, after := policy.told(topic, alarm, kind, self._now))
        return after

    def _due(self, matter: Matter, alarm: Alarm) -> NoticeKind | None:
        scenario_id, profile, topic = matter
        return policy.due(
            topic,
            alarm,
            settings_of(self._config, scenario_id, profile),
            self._now,
            silenced=self._is_silenced(matter),
            selected=scenario_id in self._config.targets.get(profile, ()),
        )

    def _is_silenced(self, matter: Matter) -> bool:
        """Whether nobody would hear of it now. Its alarm waits, and is told if it lasts."""
        scenario_id, profile, topic = matter
        if mute_of(self._mutes, scenario_id, profile):
            return True
        # While `[notify]` cannot be read, somebody is meant to hear, so the notice is raised and waits.
        router = self._router
        return router is not None and not any(
            router.urls(k, scenario_id, profile) for k in (topic, CLOSERS[topic])
        )

    @cached_property
    def _mutes(self) -> Sequence[Mute]:
        return active_mutes(self._session, self._now)

    @cached_property
    def _router(self) -> Router | None:
        with suppress(ConfigError):
            return Router(self._config)
        return None

    @cached_property
    def _with_leftovers(self) -> set[Pair]:
        return pairs_with_told_leftovers(self._session)


def _abridged(run: RunRecord) -> RunRecord:
    step = failed_step(run) or max(run.steps, key=lambda step: step.seconds, default=None)
    return run.model_copy(update={"steps": [step] if step else []})
