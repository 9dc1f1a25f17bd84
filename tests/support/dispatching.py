"""Call a harness's actions one at a time, outside any run."""

from canarium.actions.proposals import Caller
from canarium.actions.session import Session
from canarium.clients.deadline import Deadline


def action_caller(harness, prefix):
    """A function that performs the action `prefix.NAME` on fresh connections, with the config as it is now."""

    def call(name, /, **arguments):
        with harness.assembly() as assembly, Session(Deadline(60)) as session:
            caller = Caller(profiles=("test",), preapproved=frozenset(assembly.catalog.descriptors))
            return assembly.dispatcher.call(caller, session, f"{prefix}.{name}", arguments)

    return call
