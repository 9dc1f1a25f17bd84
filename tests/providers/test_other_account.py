"""Behind the same address, a token that has become another account's closes nothing."""

from dataclasses import replace

import pytest

from canarium.fakes.matrix import ROOM_ID, FakeMatrix
from canarium.testing import Fault, Harness
from tests.support.slack import CHANNEL, FakeSlack
from tests.support.x import FakeX


@pytest.mark.parametrize(
    ("fake", "scenario_id", "keys", "asks_who", "id_key"),
    [
        (FakeMatrix, "chat.matrix.round.trip", {"matrix_room_id": ROOM_ID}, "whoami", b'"user_id": "'),
        (
            FakeSlack,
            "channel.outbound.round.trip",
            {"vars": {"slack_channel": CHANNEL}},
            "auth.test",
            b'"user_id": "',
        ),
        (FakeX, "social.x.round.trip", {}, "users/me", b'"id": "'),
    ],
    ids=["matrix", "slack", "x"],
)
def test_an_undeleted_item_stays_on_record(tmp_path, fake, scenario_id, keys, asks_who, id_key):
    with fake() as service:
        canary = Harness(
            tmp_path, scenario_id, service.tool_table(), cleanup_attempts=1, **keys
        ).skip_pauses()
        service.faults.add(Fault.IGNORE_DELETE)
        assert canary.run().outcome == "cleanup_failed"
        service.faults.clear()
        serve, held = service.serve, service.items()

        def as_another(request):
            answer = serve(request)
            is_asked = request.path.endswith(asks_who)
            return replace(answer, body=answer.body.replace(id_key, id_key + b"9")) if is_asked else answer

        service.serve = as_another
        assert [left.error_class for left in canary.sweep().still_open] == ["TargetChanged"]
        assert service.items() == held != []
