"""Each built-in probe, against its provider's fake."""

import pytest

from canarium.fakes.faults import Fault, Kind
from canarium.fakes.google.mcp import FakeGoogleMcp
from canarium.fakes.google.rest import FakeGoogle
from canarium.fakes.linear import FakeLinear
from canarium.fakes.mail import FakeBridge
from canarium.fakes.matrix import FakeMatrix
from canarium.ports import free_port
from canarium.reports.capabilities import CapabilityResolver
from canarium.testing import Harness
from tests.support.google import CALENDAR, DRIVE


def capabilities(canary, prefix):
    canary.document["workspaces"] = {"home": {"profiles": ["test"]}}
    canary.configure()
    with canary.assembly() as assembly:
        (snapshot,) = CapabilityResolver(assembly, 120).resolve().workspaces
    return [capability for capability in snapshot.capabilities if capability.id.startswith(prefix)]


def assert_the_probe_only_reads_and_sees_an_outage(canary, service, prefix):
    kinds = []
    service.on_request = kinds.append
    healthy = capabilities(canary, prefix)
    assert {capability.status for capability in healthy} == {"not_established"}, healthy[0].reason
    assert all(capability.requirements for capability in healthy)
    assert set(kinds) <= {Kind.READ, Kind.OTHER} and service.items() == []

    service.faults.add(Fault.OUTAGE)
    assert {capability.status for capability in capabilities(canary, prefix)} == {"unavailable"}


def test_caldav(calendar_canary, dav):
    assert_the_probe_only_reads_and_sees_an_outage(calendar_canary, dav, "calendar.event.")


@pytest.mark.parametrize(
    ("fake", "scenario_id", "prefix"),
    [
        (FakeLinear, "linear.workspace.round.trip", "linear."),
        (FakeBridge, "proton.mail.round.trip", "mail."),
        (FakeMatrix, "chat.matrix.round.trip", "chat."),
    ],
)
def test_linear_mail_and_matrix(tmp_path, fake, scenario_id, prefix):
    with fake() as service:
        canary = Harness(tmp_path, scenario_id, service.tool_table())
        assert_the_probe_only_reads_and_sees_an_outage(canary, service, prefix)


@pytest.mark.parametrize(
    ("route", "scenario_id", "prefix"),
    [
        ("rest", CALENDAR, "calendar.google."),
        ("calendar", CALENDAR, "calendar.google."),
        ("rest", DRIVE, "drive."),
        ("drive-tools", DRIVE, "drive."),
        ("drive-resources", DRIVE, "drive."),
    ],
)
def test_google(tmp_path, route, scenario_id, prefix):
    with FakeGoogle() if route == "rest" else FakeGoogleMcp(route) as service:
        if route == "rest":
            canary = Harness(tmp_path, scenario_id, service.tool_table(tmp_path))
        else:
            canary = Harness(tmp_path, scenario_id, service.tool_table("server"))
            canary.document["tools"]["server"]["serves"] = [f"{prefix}*"]
        assert_the_probe_only_reads_and_sees_an_outage(canary, service, prefix)


def test_a_dead_smtp_server_makes_only_sending_unavailable(tmp_path):
    with FakeBridge() as bridge:
        canary = Harness(tmp_path, "proton.mail.round.trip", bridge.tool_table())
        canary.document["tools"]["mail"]["smtp_port"] = free_port()
        found = capabilities(canary, "mail.")
    assert [each.id for each in found if each.status == "unavailable"] == ["mail.proton.message.send"]
