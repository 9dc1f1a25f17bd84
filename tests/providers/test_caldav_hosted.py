from datetime import UTC, datetime, timedelta

import pytest

from canarium.fakes.caldav import CalDavFault
from canarium.fakes.faults import LOGIN_PAGE, Fault
from canarium.fakes.server import FakeServer, Response
from canarium.testing import Harness
from tests.support.dispatching import action_caller
from tests.support.hosted_calendars import Nextcloud, Tucked

pytestmark = pytest.mark.slow


def canary_on(server, folder):
    server.add_calendar("canary")
    return Harness(folder, "calendar.round.trip", server.tool_table(), calendar_name="canary")


@pytest.mark.parametrize(
    ("at_root", "redirect"), [(Response(404), 301), (Response(405), 307), (LOGIN_PAGE, 303)]
)
def test_the_well_known_address_leads_on_where_the_published_one_does_not(
    tmp_path, radicale_url, at_root, redirect
):
    with Tucked(radicale_url) as server:
        server.at_root, server.redirect = at_root, redirect
        canary = canary_on(server, tmp_path)
        assert canary.run().outcome == "passed", canary.details
        assert server.items() == []


def test_an_address_with_no_caldav_at_all_is_named(calendar_canary, dav):
    dav.serve = lambda request: Response(404)
    assert "`url`" in calendar_canary.run().hint


def test_the_well_known_address_cannot_send_the_password_elsewhere(calendar_canary, dav):
    with FakeServer() as other:
        away = Response(301, headers={"Location": f"{other.url}/"})
        dav.serve = lambda request: Response(404) if request.path == "/" else away
        assert "another host" in calendar_canary.run().hint
    assert other.requests == []


@pytest.fixture
def nextcloud(radicale_url):
    with Nextcloud(radicale_url) as server:
        yield server


def test_only_a_permanent_delete_takes_an_event_out_of_nextclouds_trash_bin(tmp_path, nextcloud):
    call, start = action_caller(canary_on(nextcloud, tmp_path), "calendar.event"), datetime.now(UTC)
    for uid in ("one", "one-more"):
        call(
            "create", calendar="canary", uid=uid, summary="Lunch", start=start, end=start + timedelta(hours=1)
        )
        call("delete", calendar="canary", uid=uid)
    assert call("read", calendar="canary", uid="one") is None
    assert call("read", calendar="canary", uid="one", include_trashed=True).summary == "Lunch"
    call("delete", calendar="canary", uid="one", permanently=True)
    assert ["UID:one-more" in text for text in nextcloud.bin.values()] == [True]


@pytest.mark.parametrize("bin_answers", [Response(204), Response(500)])
def test_an_event_that_stays_in_the_trash_bin_is_not_gone(tmp_path, nextcloud, bin_answers):
    canary = canary_on(nextcloud, tmp_path).skip_pauses()
    assert (canary.run().outcome, nextcloud.bin) == ("passed", {}), canary.details
    nextcloud.bin_answers = bin_answers
    assert (canary.run().outcome, len(nextcloud.bin)) == ("cleanup_failed", 1)
    nextcloud.bin_answers = None
    assert (canary.sweep().still_open, nextcloud.bin) == ([], {})


def test_a_search_that_the_server_cut_short_proves_nothing(calendar_canary, dav):
    serve, status = dav.serve, "<status>HTTP/1.1 507 Insufficient Storage</status>"
    cut_short = f'<multistatus xmlns="DAV:"><response><href>/</href>{status}</response></multistatus>'

    def after_the_delete(request):
        is_cut = request.method == "REPORT" and any(each.method == "DELETE" for each in dav.requests)
        return Response(207, cut_short.encode()) if is_cut else serve(request)

    dav.serve = after_the_delete
    dav.faults |= {CalDavFault.RENAME_OBJECTS, Fault.IGNORE_DELETE}
    assert calendar_canary.skip_pauses().run().outcome == "cleanup_failed"
    assert len(calendar_canary.leftovers()) == len(dav.items()) == 1
