"""Random outcomes, mutes, restarts and receiver outages, judged by a log that the test keeps for itself."""

import random
import re
from dataclasses import dataclass, field
from datetime import timedelta

import pytest

from canarium.evidence.incidents import recent_incidents
from tests.support.pager import SCENARIO

PROFILES = ("production", "staging")


@dataclass
class Incident:
    failures: list[str] = field(default_factory=list)
    passes: list[str] = field(default_factory=list)
    """Those between it and the next."""
    was_audible: bool = False
    """At some moment it was open, past its threshold and not muted."""


class Night:
    def __init__(self, seed, pager, receivers):
        self.random, self.pager, self.receivers = random.Random(seed), pager, receivers
        self.alert_after, self.recover_after = self.random.choice([1, 2, 3]), self.random.choice([1, 1, 2])
        pager.configure(
            *(receiver.apprise_url for receiver in receivers),
            canary=f'alert_after = {self.alert_after}\nrecover_after = {self.recover_after}\nremind_every = "3h"',
            tables="[canary.targets.staging]",
        )
        self.incidents = {profile: [] for profile in PROFILES}
        self.muted_until = dict.fromkeys(PROFILES, pager.time)
        self.is_broken = dict.fromkeys(PROFILES, False)
        for profile in PROFILES:
            pager.record("+", SCENARIO, profile)

    def something_happens(self):
        profile, receiver = self.random.choice(PROFILES), self.random.choice(self.receivers)
        match self.random.choices(
            ["run", "wait", "mute", "unmute", "restart", "outage"], [16, 3, 1, 1, 2, 2]
        )[0]:
            case "run":
                self.is_broken[profile] ^= self.random.random() < 0.35
                self.run(profile, self.random.choice("---cs" if self.is_broken[profile] else "++++s"))
                if self.random.random() < 0.7:  # Otherwise the process dies between the commit and the send.
                    self.deliver()
            case "wait":
                self.pager.time += timedelta(minutes=self.random.choice([5, 30, 120]))
                self.deliver()
            case "mute":
                minutes = self.random.choice([3, 20, 90])
                for each in PROFILES:
                    self.look(each)
                self.muted_until[profile] = self.pager.mute("shop.*", profile, minutes).until
            case "unmute":
                self.unmute()
            case "restart":
                self.pager.restart()
            case "outage":
                receiver.down = not receiver.down

    def run(self, profile, sign):
        run_id, incidents = self.pager.record(sign, SCENARIO, profile), self.incidents[profile]
        if sign != "s":
            self.look(profile)
        if sign in "-c":
            if not incidents or incidents[-1].passes:
                incidents.append(Incident())
            incidents[-1].failures.append(run_id)
            self.look(profile)
        elif sign == "+" and incidents:
            incidents[-1].passes.append(run_id)

    def look(self, profile):
        for incident in self.incidents[profile][-1:]:
            is_due = not incident.passes and len(incident.failures) >= self.alert_after
            incident.was_audible |= is_due and not self.is_muted(profile)

    def is_muted(self, profile):
        return self.pager.time < self.muted_until[profile]

    def unmute(self):
        self.pager.unmute()
        self.muted_until = dict.fromkeys(PROFILES, self.pager.time)

    def deliver(self):
        before = {profile: [self.heard(r, profile) for r in self.receivers] for profile in PROFILES}
        self.pager.deliver()
        for profile in PROFILES:
            self.look(profile)
            if self.is_muted(profile):
                assert [self.heard(r, profile) for r in self.receivers] == before[profile]

    def heard(self, receiver, profile):
        return [
            (notice["title"].split()[-1], re.search(r"^Run: (\S+)", notice["message"], re.M)[1])
            for notice in receiver.notices
            if f" on {profile} " in notice["title"]
        ]

    def owed(self, profile):
        """For each page: the runs that it may name, and the one run that must close it."""
        pages, opened_by = [], None
        for incident in self.incidents[profile]:
            opened_by = opened_by or (incident if incident.was_audible else None)
            if opened_by and len(incident.passes) >= self.recover_after:
                pages.append(
                    (opened_by.failures[self.alert_after - 1 :], incident.passes[self.recover_after - 1])
                )
                opened_by = None
        return pages


def spend(night, events):
    for _ in range(events):
        night.something_happens()
    night.unmute()
    for receiver in night.receivers:
        receiver.down = False
    night.deliver()
    for profile in PROFILES * night.recover_after:
        night.run(profile, "+")
    night.deliver()

    assert night.pager.kept() == []
    assert any(night.owed(profile) for profile in PROFILES), "this seed tests nothing"
    for profile in PROFILES:
        with night.pager.store.read() as session:
            stored = recent_incidents(session, SCENARIO, profile, limit=1000)[::-1]
        assert [i.failed_runs for i in stored] == [len(i.failures) for i in night.incidents[profile]]
        for receiver in night.receivers:
            heard = night.heard(receiver, profile)
            assert re.fullmatch("(regression(reminder)*recovered)*", "".join(kind for kind, _ in heard))
            opened, closed = ([run for k, run in heard if k == kind] for kind in ("regression", "recovered"))
            assert closed == [closer for _, closer in night.owed(profile)]
            assert all(run in runs for run, (runs, _) in zip(opened, night.owed(profile), strict=True))


@pytest.fixture(autouse=True)
def no_summaries(monkeypatch):
    monkeypatch.setattr("canarium.alerts.draining.MAX_APART", 1000)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_every_incident_past_its_threshold_is_told_once_and_closed_once(seed, pager, new_receiver):
    spend(Night(seed, pager, [new_receiver(), new_receiver()]), 100)


@pytest.mark.slow
def test_the_same_holds_on_each_store(database_url, pager, new_receiver):
    spend(Night(100, pager, [new_receiver(), new_receiver()]), 100)
