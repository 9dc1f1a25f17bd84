"""Several machines, each with a state folder of its own, on one PostgreSQL store."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from canarium.alerts.trouble import report_trouble, resolve_trouble
from tests.support.cables import Cable
from tests.support.pager import Pager, kinds

pytestmark = pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)

BOTH = ["trouble", "ended"]


@pytest.fixture
def cable(database_url):
    with Cable(database_url) as cable:
        yield cable


@pytest.fixture
def machines(tmp_path, cable, receiver):
    found = []
    for name in "abc":
        (tmp_path / name).mkdir()
        found.append(machine := Pager(tmp_path / name, cable.url))
        machine.configure(receiver.apprise_url)
        machine.deliver()
    yield found
    for machine in found:
        machine.store.close()


def report(machine):
    report_trouble(machine.config, machine.store, "prefect", "It is away.")


def resolve(machine):
    resolve_trouble(machine.config, machine.store, "prefect")


def test_trouble_is_told_by_the_first_to_meet_it_and_ended_by_the_last(machines, receiver):
    for rounds in range(2):
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(report, machines * 2))
            list(pool.map(resolve, machines[1:] * 2))
        assert kinds(receiver) == BOTH * rounds + ["trouble"]
        resolve(machines[0])
    assert kinds(receiver) == BOTH * 2 and "It is away." in receiver.notices[0]["message"]


def test_the_trouble_of_a_machine_that_is_gone_ends_once_another_finds_none(machines, receiver):
    ill, well, _ = machines
    report(ill)
    for is_alive in (True, True, False):
        assert kinds(receiver) == ["trouble"]
        ill.time = well.time = ill.time + timedelta(minutes=30)
        if is_alive:
            ill.deliver()
        resolve(well)
    assert kinds(receiver) == BOTH


def test_another_machine_sends_what_the_first_could_not(machines, receiver):
    receiver.down = True
    report(machines[0])
    receiver.down = False
    assert (machines[1].deliver(), machines[0].deliver(), kinds(receiver)) == (0, 0, ["trouble"])


@pytest.mark.parametrize("away_at", ["start", "end"])
def test_it_is_told_once_though_the_store_is_away_at_one_end(machines, cable, receiver, away_at):
    machine = machines[0]
    for moment, act in (("start", report), ("end", resolve)):
        if moment == away_at:
            cable.cut()
        act(machine)
        assert kinds(receiver)[:1] == ["trouble"]
        cable.mend()
        machine.deliver()
    assert kinds(receiver) == BOTH
