"""The servers of one installation: a service for each writing scenario, two for agents, and notice receivers."""

import json
import re
from contextlib import ExitStack
from pathlib import Path

from benchmarks.fault_campaign.notices import Receiver
from benchmarks.fault_campaign.witness import Witness, tracker_scenario, tracker_witness
from canarium.fakes.caldav import USERNAME, CalDavFault, CalDavProxy
from canarium.fakes.faults import FaultyServer
from canarium.fakes.google.mcp import FakeGoogleMcp
from canarium.fakes.google.rest import FakeGoogle, GoogleFault
from canarium.fakes.linear import PROJECT, FakeLinear, LinearFault
from canarium.fakes.mail import FakeBridge, MailFault
from canarium.fakes.matrix import ROOM_ID, FakeMatrix
from canarium.fakes.radicale import radicale
from tests.support import trackers

SENDS = {"matrix": "chat.matrix.message.send", "mail": "mail.proton.message.send"}

_CALDAV = (CalDavFault.REFUSE_UID_QUERY, CalDavFault.RENAME_OBJECTS)
_GOOGLE = (
    GoogleFault.RATE_LIMITED,
    GoogleFault.PURGE_DELETED,
    GoogleFault.STALE_LISTING,
    GoogleFault.LOGIN_PAGE,
)
_LINEAR = (
    LinearFault.IGNORE_MOVE,
    LinearFault.CREATE_TWICE,
    LinearFault.TRASH_ON_DELETE,
    LinearFault.FORBID_DELETE,
)
_MAIL = (MailFault.NEVER_DELIVER, MailFault.SPAM, MailFault.BOUNCE, MailFault.LABEL_ON_ARRIVAL)


class Services:
    def __init__(self, stack: ExitStack, folder: Path, *, google_over_mcp: bool):
        start = stack.enter_context
        dav = start(CalDavProxy(start(radicale(USERNAME, CalDavProxy.secret))))
        dav.add_calendar("canary")
        google = FakeGoogle()
        route = start(FakeGoogleMcp("calendar", google) if google_over_mcp else google)
        mail, linear, matrix = (start(fake()) for fake in (FakeBridge, FakeLinear, FakeMatrix))
        tracker = tracker_witness(stack, "YAML tracker")
        agent_matrix, agent_mail = start(FakeMatrix()), start(FakeBridge())
        self.receivers = [start(Receiver()), start(Receiver())]

        self.scenarios = {
            "calendar.round.trip": Witness("CalDAV", dav, items=lambda: _objects(dav), quirks=_CALDAV),
            "calendar.google.round.trip": Witness(
                "Google over MCP" if google_over_mcp else "Google over REST",
                route,
                items=lambda: _events(google),
                quirks=_GOOGLE,
                quirky=google,
            ),
            "proton.mail.round.trip": Witness("mail", mail, items=lambda: _messages(mail), quirks=_MAIL),
            "linear.workspace.round.trip": Witness(
                "Linear", linear, items=lambda: _issues(linear), quirks=_LINEAR, writes_per_run=2
            ),
            "chat.matrix.round.trip": Witness("Matrix", matrix),
            trackers.SCENARIO: tracker,
        }
        self.agents = {
            "matrix": Witness("agent Matrix", agent_matrix),
            "mail": Witness("agent mail", agent_mail),
        }
        self.witnesses = self.scenarios | self.agents
        self.secrets = [FaultyServer.secret, "fake-client-secret", google.access_token]

        trackers.save(folder, tracker_scenario())
        self.settings = {
            "calendar_name": "canary",
            "matrix_room_id": ROOM_ID,
            "scenario_files": ["scenarios.yaml"],
        }
        self.settings |= google.settings | mail.canary_settings() | linear.canary_settings()
        self.tables = "\n".join(
            [
                *(fake.tool_table() for fake in (dav, mail, linear, matrix, tracker.fake)),
                route.tool_table("google") if google_over_mcp else google.tool_table(folder),
                agent_matrix.tool_table("agent-matrix"),
                agent_mail.tool_table().replace("tools.mail", "tools.agent-mail"),
                '[profiles.test]\ntools = ["caldav", "google", "mail", "linear", "matrix", "tracker"]',
                f'[workspaces.{PROJECT}]\nprofiles = ["test"]',
                *(_workspace(decision) for decision in ("allow", "needs_human")),
            ]
        )


def _workspace(decision):
    rules = ", ".join(f'"{action}" = {{ decision = "{decision}" }}' for action in SENDS.values())
    return (
        f'[profiles.{decision}]\ntools = ["agent-matrix", "agent-mail"]\ncapabilities = {{ {rules} }}\n'
        f'[workspaces.{decision}]\nprofiles = ["{decision}"]'
    )


# These show more of each item than `items` does, so that a changed or moved one counts as touched.


def _objects(dav):
    listing = dav._as_owner("PROPFIND", f"/{USERNAME}/c0/").raise_for_status().text
    return map(" ".join, re.findall(r"href>([^<]*\.ics)<.*?getetag>([^<]*)<", listing, re.DOTALL))


def _events(google):
    events = google.calendars[google.calendar_id].events.values()
    return [json.dumps(event) for event in events if event["status"] != "cancelled"]


def _messages(mail):
    return [f"{m.source.decode()} {m.uids} {sorted(m.flagged_deleted)}" for m in mail.store.messages]


def _issues(linear):
    return [f"{i['title']} {i['state']['name']} {i.get('trashed')}" for i in linear.workspace.issues.values()]
