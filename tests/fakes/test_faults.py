"""The campaign's judge takes a fault to have struck as soon as the fake finds it switched on."""

import httpx
import pytest

from benchmarks.fault_campaign.witness import Witness
from canarium.fakes.faults import Fault
from canarium.fakes.tracker import FakeTracker


@pytest.mark.parametrize("fault", [Fault.REPLICA, Fault.STALE_ONCE])
def test_a_stale_answer_does_not_strike_before_there_is_one_to_give(fault):
    with FakeTracker() as tracker:
        witness = Witness("tracker", tracker)
        witness.arm(fault, after=0, lag=0)
        with httpx.Client(base_url=tracker.url, headers={"Authorization": f"Bearer {tracker.secret}"}) as api:
            api.delete("/issues/1")
            api.get("/issues").raise_for_status()
    assert (witness.struck, witness.journal[-1].is_true_read) == ([], True)
