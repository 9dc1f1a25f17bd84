"""X is only ever a fake here."""

import pytest

from canarium.fakes.server import json_response
from canarium.testing import FaultTests, Harness, Kind
from tests.support.x import FakeX

ROUND_TRIP = "social.x.round.trip"


@pytest.fixture
def service():
    with FakeX() as service:
        yield service


@pytest.fixture
def canary(tmp_path, service):
    return Harness(tmp_path, ROUND_TRIP, service.tool_table())


@pytest.mark.slow
class TestSharedFaults(FaultTests):
    lags = False
    short_timeout = 2


@pytest.mark.action(*(f"social.x.{verb}" for verb in ("post", "reply", "quote", "like", "repost")))
@pytest.mark.action("social.x.post.delete", "social.x.like.undo", "social.x.repost.undo")
def test_five_things_are_made_and_each_is_undone(canary, service):
    service.posts["1"], service.likes = {"id": "1", "text": "Hello"}, ["1"]
    held = []
    service.on_request = lambda kind: held.append(len(service.items())) if kind is not Kind.READ else None
    assert canary.run().outcome == "passed", canary.details
    assert held == [3, 4, 5, 6, 7, 6, 5, 4, 3, 2]
    assert service.items() == ["Hello", "like of Hello"]


@pytest.mark.slow
@pytest.mark.parametrize("ignored", ["likes", "retweets"])
def test_a_reaction_that_is_only_claimed_fails(canary, service, ignored):
    service.ignored.add(ignored)
    canary.configure(timeout=3, cleanup_timeout=3)
    run = canary.run()
    assert (run.outcome, run.failed_phase, service.items()) == ("failed", "verify", [])


@pytest.mark.slow
def test_an_undo_that_is_only_claimed_does_not_pass_because_the_post_takes_its_like_along(canary, service):
    serve = service.serve

    def keeping_likes(request):
        is_undo = request.method == "DELETE" and "/likes/" in request.path
        return service.pretend(request) if is_undo else serve(request)

    service.serve = keeping_likes
    assert (canary.skip_pauses().run().outcome, service.posts) == ("cleanup_failed", {})


def test_a_timeline_that_is_an_error_under_a_200_stops_the_run_before_it_posts(canary, service):
    service._page = lambda posts, query: json_response({"errors": [{"title": "Forbidden"}], "meta": {}})
    assert canary.run().outcome == "failed"
    assert [request for request in service.requests if request.method != "GET"] == []


@pytest.mark.action("social.x.session.setup")
def test_the_session_passes_until_its_token_is_revoked(tmp_path, service):
    canary = Harness(tmp_path, "social.x.session.setup", service.tool_table())
    assert canary.run().outcome == "passed", canary.details
    service.secret = "another"
    assert canary.run().error_class == "AuthenticationFailed"
