"""The ways of reaching the fake Google."""

from contextlib import ExitStack, contextmanager

from canarium.actions.proposals import Caller
from canarium.actions.session import Session
from canarium.clients.deadline import Deadline
from canarium.fakes.google.mcp import FakeGoogleMcp, stdio_tool_table
from canarium.testing import Harness

CALENDAR, DRIVE = "calendar.google.round.trip", "drive.google.round.trip"


@contextmanager
def canary_over(route, folder, scenario_id, google):
    """`route` is "rest", a dialect over HTTP, or "stdio:" and a dialect."""
    with ExitStack() as stack:
        if route == "rest":
            table = google.tool_table(folder)
        elif route.startswith("stdio:"):
            table = stdio_tool_table(google, route.removeprefix("stdio:"), "server")
        else:
            table = stack.enter_context(FakeGoogleMcp(route, google)).tool_table("server")
        yield Harness(folder, scenario_id, table, **google.settings)


@contextmanager
def calling(canary, prefix):
    """A function that performs one action, on a session of its own."""
    with canary.assembly() as assembly:
        caller = Caller(profiles=("test",), preapproved=frozenset(assembly.catalog.descriptors))

        def call(action, **arguments):
            with Session(Deadline(120)) as session:
                return assembly.dispatcher.call(caller, session, f"{prefix}.{action}", arguments)

        yield call
