import time

import pytest

from canarium.clients.deadline import Timer
from canarium.errors import ConfigError, ProviderError
from canarium.evidence.leftovers import leftovers_of_others
from canarium.runner.leftovers import forget_leftovers
from canarium.runner.sweep import SweepOptions, sweep


@pytest.fixture
def leftover(canary, shelf):
    shelf.before["take"] = ProviderError()
    canary.run()
    shelf.before.clear()
    return canary.leftovers()[0]


def test_a_leftover_whose_container_changed_stays_open_and_says_so(canary, shelf, leftover):
    shelf.name, shelf.log[:] = "bottom", []
    canary.advance(days=30)
    assert [left.error_class for left in canary.sweep().still_open] == ["TargetChanged"]
    assert shelf.log == []
    shelf.name = "top"
    assert [left.id for left in canary.sweep().closed] == [leftover.id]


def test_a_deselected_scenario_on_a_renamed_profile_is_still_cleaned(canary, shelf, leftover):
    canary.document["profiles"] = {"renamed": {}}
    canary.configure(scenario_ids=[], target_profile="renamed")
    assert canary.sweep().still_open == []
    assert shelf.items == set()


def test_a_leftover_outlives_its_scenarios_implementation(canary, shelf, leftover):
    shelf.scenario = None
    (still_open,) = canary.sweep().still_open
    assert "leftovers forget" in still_open.hint


def test_the_operator_can_forget_a_leftover(canary, shelf, leftover):
    with canary.assembly() as assembly:
        with pytest.raises(ConfigError, match="Did you mean"):
            forget_leftovers(assembly, leftover.id[:-1])
        assert forget_leftovers(assembly, leftover.id)
    assert (canary.leftovers(), len(shelf.items)) == ([], 1)


def strand(canary, shelf, count, error=None):
    shelf.before["take"] = error or ProviderError(status=500)
    for _ in range(count):
        assert canary.run().outcome == "cleanup_failed"


def test_the_operator_can_forget_a_whole_scenarios(canary, shelf):
    strand(canary, shelf, 3)
    with canary.assembly() as assembly:
        assert len(forget_leftovers(assembly, "shelf.round.trip")) == 3
    assert canary.leftovers() == []


def test_at_max_leftovers_nothing_is_written_until_they_can_be_removed(canary, shelf):
    canary.configure(max_leftovers=3)
    strand(canary, shelf, 3)
    run = canary.run()
    assert (run.outcome, "max_leftovers" in run.hint, len(shelf.items)) == ("failed", True, 3)
    shelf.before.clear()
    assert (canary.run().outcome, shelf.items, canary.leftovers()) == ("passed", set(), [])


def test_requests_grow_with_the_runs_and_not_with_the_leftovers(canary, shelf):
    canary.configure(max_leftovers=100)
    strand(canary, shelf, 30, ProviderError(status=503))
    assert shelf.log.count("take") == 30
    shelf.log.clear()
    canary.sweep()
    assert shelf.log.count("take") == 1


def test_housekeeping_backs_off_from_a_stubborn_item(canary, shelf):
    strand(canary, shelf, 1)
    for _ in range(60):
        canary.advance(minutes=1)
        canary.sweep(backs_off=True)
    assert 4 < shelf.log.count("take") < 10


def test_the_run_goes_before_the_sweep(canary, shelf):
    strand(canary, shelf, 2)
    shelf.before.clear()
    shelf.log.clear()
    canary.run()
    assert (shelf.log[:2], shelf.items) == (["has", "put"], set())


def test_many_leftovers_of_one_cause_are_one_notice(canary, shelf, receiver):
    canary.notify(receiver.apprise_url)
    for _ in range(3):
        strand(canary, shelf, 3, ProviderError(status=503))
        canary.advance(hours=2)
        canary.sweep()
    assert receiver.titles == ["Canarium: shelf.round.trip leftover"]
    assert "3 test items" in receiver.notices[0]["message"]


def test_a_renamed_scenarios_leftover_is_told_of(canary, shelf, leftover, receiver):
    shelf.scenario = None
    canary.configure(scenario_ids=[])
    canary.notify(receiver.apprise_url)
    canary.sweep()
    assert receiver.titles == ["Canarium: shelf.round.trip leftover"]
    assert not canary.report().summary.healthy


def test_another_config_neither_sweeps_nor_hides_a_leftover(canary, shelf, leftover):
    canary.configure(name="renamed", scenario_ids=[])
    assert (canary.sweep().closed, canary.leftovers(), len(shelf.items)) == ([], [], 1)
    with canary.assembly() as assembly, assembly.store.read() as session:
        assert leftovers_of_others(session) == {("canarium", "shelf.round.trip"): 1}


class Meeting(Timer):
    """Counts the most pauses that overlap. Each lasts long enough for another to begin."""

    def __init__(self):
        self.pausing, self.most = set(), 0

    def wait(self, woken, seconds):
        self.pausing.add(woken)
        self.most = max(self.most, len(self.pausing))
        woken.wait(seconds)
        self.pausing.remove(woken)


@pytest.mark.slow
def test_leftovers_share_their_pauses_and_call_the_service_one_at_a_time(canary, shelf):
    canary.configure(max_leftovers=100)
    strand(canary, shelf, 31, ProviderError(status=503))
    calls, timer = [], Meeting()

    def call():
        calls.append("in")
        time.sleep(0.001)
        calls.append("out")

    shelf.before = dict.fromkeys(("has", "take"), call)
    shelf.log.clear()
    with canary.assembly() as assembly:
        swept = sweep(assembly, SweepOptions(timer=timer, backs_off=False))
    assert (len(swept.closed), shelf.items, shelf.log.count("has")) == (31, set(), 3 * 31)
    assert timer.most > 1
    assert calls == ["in", "out"] * len(shelf.log)


def test_an_outage_ends_a_sweep_that_has_gathered_pace(canary, shelf):
    canary.configure(max_leftovers=100)
    strand(canary, shelf, 20, ProviderError(status=503))

    def fail_the_ninth():
        if shelf.log.count("take") >= 9:
            raise ProviderError(status=503)

    shelf.before["take"] = fail_the_ninth
    shelf.log.clear()
    swept = canary.sweep()
    assert (shelf.log.count("take"), len(swept.closed), len(swept.still_open)) == (9, 8, 12)
