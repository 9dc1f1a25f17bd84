import pytest

from canarium.errors import CanariumError
from canarium.evidence.audit import prune_audit
from canarium.fakes.faults import Fault
from canarium.fakes.matrix import FakeMatrix
from canarium.guard.approvals import MAX_HELD
from tests.support.desk import HELLO, SEND


@pytest.fixture
def approved(desk, agent):
    held = agent.call(SEND, HELLO)
    desk.approve(held.id)
    return held.id


def test_a_held_call_sends_one_notice_without_its_text(desk, receiver, homeserver):
    desk.notify(receiver.apprise_url)
    with desk.agent() as agent:
        (held,) = {agent.call(SEND, HELLO).id for _ in range(3)}
        assert agent.outcome(held).status == "awaiting_approval"
        assert agent.call(SEND, HELLO, request_id=held).status == "awaiting_approval"
    (notice,) = receiver.notices
    assert (notice["title"], held in notice["message"]) == (f"Canarium: {SEND} needs approval", True)
    assert "private-draft" not in f"{notice} {desk.intents()}"
    assert homeserver.requests == []


def test_an_approval_outlives_the_connection_and_its_draft_is_erased(desk, approved, homeserver):
    assert b"private-draft" in desk.stored_bytes()
    with desk.agent() as later:
        assert later.outcome(approved).receipt == homeserver.events[0]["event_id"]
        assert later.outcome(approved).status == "confirmed"
        assert b"private-draft" not in desk.stored_bytes()
    assert homeserver.items() == [HELLO["body"]]


def test_repeating_an_approved_call_uses_its_approval_once(agent, approved, homeserver):
    assert [agent.call(SEND, HELLO).status for _ in range(2)] == ["confirmed", "awaiting_approval"]
    assert len(homeserver.items()) == 1


@pytest.mark.parametrize(("action", "arguments"), [(SEND, HELLO | {"body": "other"}), ("desk.write", {})])
def test_another_payload_or_action_is_refused_and_spends_the_approval(
    desk, agent, approved, homeserver, action, arguments
):
    assert agent.call(action, arguments, request_id=approved).status == "denied"
    assert agent.outcome(approved).status == "denied"
    assert homeserver.requests == desk.handled == []


def test_another_workspace_can_neither_use_nor_spend_an_approval(desk, agent, approved):
    desk.set("workspaces.other", profiles=["test"])
    with desk.agent("other") as other:
        assert other.outcome(approved).error_class == "InvalidArguments"
        assert other.call(SEND, HELLO, request_id=approved).status == "awaiting_approval"
    assert agent.outcome(approved).status == "confirmed"


def test_an_approval_does_not_follow_a_tool_to_another_server(desk, agent, approved):
    with FakeMatrix() as elsewhere:
        desk.set("tools.matrix", url=elsewhere.url)
        assert agent.outcome(approved).status == "denied"
        assert elsewhere.requests == []


@pytest.mark.parametrize(
    "tighten",
    [
        lambda desk: desk.rule("chat.*", "deny"),
        lambda desk: desk.set("tools.matrix", dangerous_writes="forbidden"),
        lambda desk: desk.set("profiles.test", tools=["desk"]),
    ],
)
def test_replay_runs_the_current_policy(desk, agent, approved, homeserver, tighten):
    tighten(desk)
    assert agent.outcome(approved).status == "denied"
    assert homeserver.requests == []


def test_requests_and_approvals_both_expire(desk, agent, approved, homeserver):
    waiting = agent.call("desk.write", {"text": "private-draft"}).id
    desk.advance(minutes=16)
    assert {intent.status for intent in desk.intents()} == {"expired"}
    assert agent.outcome(approved).status == "expired"
    desk.sweep()
    assert b"private-draft" not in desk.stored_bytes()
    with pytest.raises(CanariumError, match="is expired"):
        desk.approve(waiting)
    assert homeserver.requests == []


def test_a_result_goes_to_the_agent_taints_it_and_is_not_stored(desk, agent):
    desk.rule("desk.read", "needs_human")
    desk.set("tools.desk", dangerous_writes=False)
    held = agent.call("desk.read")
    assert agent.call("desk.write").status == "confirmed"
    desk.approve(held.id)
    assert [agent.outcome(held.id).result for _ in range(2)] == ["provider-text", None]
    assert agent.call("desk.write").status == "awaiting_approval"
    assert b"provider-text" not in desk.stored_bytes()


def test_a_request_id_gives_its_receipt_only_to_the_same_call(desk, agent, homeserver):
    desk.rule(SEND, "allow")
    first, again = (agent.call(SEND, HELLO, request_id="mine") for _ in range(2))
    other = agent.call(SEND, HELLO | {"body": "other"}, request_id="mine")
    assert (again.receipt, again.error_class) == (first.receipt, "AlreadyUsed")
    assert (other.status, other.receipt) == ("denied", None)
    assert len(homeserver.items()) == 1


@pytest.mark.parametrize(
    ("fault", "status"), [(Fault.REFUSE_WRITE, "failed"), (Fault.DROP_AFTER_WRITE, "outcome_unknown")]
)
def test_only_a_refusal_is_a_known_failure_and_neither_is_replayed(
    agent, approved, homeserver, fault, status
):
    homeserver.faults.add(fault)
    assert agent.outcome(approved).status == status
    homeserver.faults.clear()
    assert agent.outcome(approved).status == agent.call(SEND, HELLO, request_id=approved).status == status
    assert sum(request.method == "PUT" for request in homeserver.requests) == 1


def test_a_success_without_a_receipt_is_unknown(agent, approved, homeserver):
    homeserver.stale_receipt = "no event ID"
    assert agent.outcome(approved).status == "outcome_unknown"


def test_a_workspace_can_hold_only_so_many_calls(agent):
    results = [agent.call("desk.write", {"text": str(number)}) for number in range(MAX_HELD + 1)]
    assert [result.status for result in results[-2:]] == ["awaiting_approval", "denied"]


@pytest.mark.parametrize("text", ["x" * 17 * 1024 * 1024, "\ud800"], ids=["huge", "surrogate"])
def test_arguments_that_cannot_be_kept_are_refused(agent, text):
    assert agent.call("desk.write", {"text": text}).error_class == "InvalidArguments"


def test_pruning_keeps_what_is_recent_or_unsettled(desk, agent, approved):
    agent.outcome(approved)
    waiting = agent.call("desk.write").id
    desk.advance(minutes=1)
    cutoff = desk.now()
    agent.call("desk.read")
    with desk.assembly() as assembly, assembly.store.write() as session:
        prune_audit(session, cutoff)
    assert [intent.id for intent in desk.intents()] == [waiting]
    assert [row.action_id for row in desk.audit()] == ["desk.read"]
