import pytest

from canarium.errors import ConfigError, Misconfigured
from canarium.evidence.intents import list_intents
from canarium.fakes.faults import Fault, Kind
from canarium.fakes.matrix import ROOM_ID, USER_ID, FakeMatrix
from canarium.testing import FaultTests, Harness
from tests.support.dispatching import action_caller


@pytest.fixture
def service():
    with FakeMatrix() as server:
        yield server


@pytest.fixture
def canary(tmp_path, service):
    return Harness(tmp_path, "chat.matrix.round.trip", service.tool_table(), matrix_room_id=ROOM_ID)


@pytest.fixture
def call(canary):
    return action_caller(canary, "chat.matrix")


def statuses(canary):
    with canary.assembly() as assembly:
        return [intent.status for intent in list_intents(assembly.store)]


class TestSharedFaults(FaultTests):
    lags = False


@pytest.mark.action("chat.matrix.list")
def test_the_account_and_its_rooms_are_listed(call):
    account = call("list")
    assert (account.user_id, account.room_ids) == ("@canary:example.org", [ROOM_ID])


@pytest.mark.action("chat.matrix.message.send", "chat.matrix.message.read")
def test_a_message_stays_text_and_mentions_nobody(call, service):
    body = '@room "déjà" <b>vu</b>\n'
    sent = call("message.send", room_id=ROOM_ID, body=body)
    assert call("message.read", room_id=ROOM_ID, event_id=sent.event_id).body == body
    assert service.events[0]["content"] == {"msgtype": "m.text", "body": body, "m.mentions": {}}


@pytest.mark.action("chat.matrix.message.list")
def test_messages_are_listed_newest_first_in_pages(call, service):
    for body in "abc":
        service.post({"body": body})
    service.events[0]["origin_server_ts"] = 2**53
    first = call("message.list", room_id=ROOM_ID, limit=2)
    second = call("message.list", room_id=ROOM_ID, start=first.next)
    assert [message.body for message in first.messages + second.messages] == ["c", "b", "a"]


@pytest.mark.action("chat.matrix.message.redact")
def test_a_redacted_message_reads_as_redacted(call, service):
    one = {"room_id": ROOM_ID, "event_id": service.post({"body": "oops"})}
    call("message.redact", **one)
    message = call("message.read", **one)
    assert (message.body, message.redacted) == (None, True)


def test_a_non_members_404_is_not_taken_for_absence(call, service):
    event_id = service.post({"body": "still here"})
    service.joined = False
    with pytest.raises(Misconfigured):
        call("message.read", room_id=ROOM_ID, event_id=event_id)


def test_the_same_text_twice_gets_two_transaction_ids(call, service):
    receipts = {call("message.send", room_id=ROOM_ID, body="again").event_id for _ in range(2)}
    assert len(receipts) == len(service.transactions) == len(service.items()) == 2


def test_an_older_messages_receipt_fails_and_that_message_survives(canary, service):
    service.stale_receipt = service.post({"body": "An older message"})
    run = canary.run()
    assert (run.outcome, run.failed_phase) == ("failed", "verify")
    assert service.items() == ["An older message"]


def test_another_members_quotation_of_the_tag_is_untouched(canary, service):
    def quote(kind):
        if kind is Kind.CREATE:
            service.post(dict(service.events[0]["content"]), sender="@other:example.org")

    service.on_request = quote
    assert canary.run().outcome == "passed"
    assert [event["sender"] for event in service.events if event["content"]] == ["@other:example.org"]


def test_a_message_without_a_receipt_is_found_under_later_chatter(canary, service):
    service.faults.add(Fault.LATE_WRITE)
    canary.run()
    assert statuses(canary) == ["outcome_unknown"]
    for number in range(450):
        service.post({"body": f"chatter {number}"})
    service.land()
    assert canary.sweep().still_open == []
    assert len(service.items()) == 450
    assert statuses(canary) == ["resolved"]


def test_a_run_reads_only_the_end_of_a_long_history(canary, service):
    for number in range(5000):
        service.post({"body": f"chatter {number}"})
    canary.run()
    service.requests.clear()
    assert canary.run().outcome == "passed", canary.details
    assert not [request for request in service.requests if "from" in request.query]


@pytest.mark.parametrize("sender", [USER_ID, "@other:example.org"])
def test_a_late_twin_is_found_under_any_amount_of_chatter(canary, service, sender):
    service.faults.add(Fault.LATE_TWIN)
    canary.run()
    service.faults.clear()
    service.land()
    for number in range(10_500):
        service.post({"body": f"chatter {number}"}, sender)
    assert canary.run().outcome == "passed", canary.details
    assert len(service.items()) == 10_500


def test_a_twin_that_lands_between_later_runs_is_found_after_settle(canary, service):
    service.faults.add(Fault.LATE_TWIN)
    canary.run()
    service.faults.clear()
    canary.run()
    service.land()
    canary.run()
    for number in range(450):
        service.post({"body": f"chatter {number}"})
    canary.advance(days=1)
    assert canary.run().outcome == "passed", canary.details
    assert len(service.items()) == 450


def test_an_encrypted_room_gets_no_plain_text(canary, service):
    service.encrypted = True
    run = canary.run()
    assert (run.error_class, service.events, canary.leftovers()) == ("Misconfigured", [], [])
    assert statuses(canary) == ["failed"]


def test_an_alias_in_place_of_the_rooms_id_is_explained(canary):
    canary.configure(matrix_room_id="#canary:example.org")
    with pytest.raises(ConfigError, match=r"matrix_room_id.*#alias"):
        canary.run()
