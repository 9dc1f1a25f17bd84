from canarium.actions.proposals import Caller
from canarium.actions.session import Session
from canarium.clients.deadline import Deadline
from canarium.testing import Harness
from tests.support.api import api_of

TABLES = """
tools.dav = {type = "caldav", url = "http://127.0.0.1:1/", username = "u", password = "marked-password"}
workspaces.home.profiles = ["test"]
workspaces.work.profiles = ["test"]
"""
EVENT = {
    "calendar": "c",
    "summary": "marked payload",
    "start": "2030-01-01T10:00Z",
    "end": "2030-01-01T11:00Z",
}


def test_held_calls_are_listed_by_workspace_without_their_payloads(tmp_path):
    canary = Harness(tmp_path, "calendar.round.trip", TABLES)
    with canary.assembly() as assembly, Session(Deadline(60)) as session:
        for workspace in ("home", "work"):
            caller = Caller(profiles=("test",), workspace=workspace)
            assembly.dispatcher.submit(caller, session, "calendar.event.create", EVENT)

    with api_of(canary) as api:
        everything, home = api.get("/actions"), api.get("/actions?workspace=home").json()
        assert len(api.get("/actions?limit=1").json()["actions"]) == 1
        assert api.post("/actions").status_code == 405
    assert [action["workspace"] for action in everything.json()["actions"]] == ["work", "home"]
    assert (home["workspace"], [a["status"] for a in home["actions"]]) == ("home", ["awaiting_approval"])
    assert "marked" not in everything.text
