"""A safeguard for each count, and the patch that disables it. The product has no such switch."""

import logging
from contextlib import contextmanager
from unittest.mock import patch

from benchmarks.fault_campaign.counts import Count
from canarium.agents.agent import Agent
from canarium.alerts.destinations import Destination, Sent
from canarium.clients.http import HttpClient
from canarium.errors import RateLimited
from canarium.evidence.verdicts import Outcome, Phase, Verdict
from canarium.fakes.faults import Fault
from canarium.providers.matrix import scenario as matrix
from canarium.runner import closing, holding
from canarium.runner.assembly import Assembly
from canarium.runner.removal import Remover
from canarium.scenario_files import scenario, steps
from canarium.scenarios.ledger import Ledger


def proof_of_absence():
    """Cleanup believes the answer to its delete."""
    return patch.object(Remover, "_obstacle", lambda *_: None)


@contextmanager
def waiting_for_settle():
    """The first empty search closes a leftover."""
    with (
        patch.object(closing, "why_open", lambda *_: None),
        patch.object(scenario, "require_gone", lambda *_: None),
    ):
        yield


def leftover_before_write():
    """Nothing is stored until the run ends."""
    commit = Ledger.commit
    return patch.object(
        Ledger, "commit", lambda *given, release=False: release and commit(*given, release=True)
    )


def exact_tag_in_yaml():
    """`where` takes any text that contains the tag."""
    matches = steps.matches

    def loosely(wanted, found):
        return matches(wanted, found) or (
            isinstance(found, dict) and wanted["title"] in found.get("title", "")
        )

    return patch.object(steps, "matches", loosely)


def exact_tag_in_matrix():
    """Cleanup takes any message that contains the tag."""
    return patch.object(matrix, "_is_ours", lambda run, message: run.tag in (message.body or ""))


def acknowledgement():
    """A notice counts as delivered once it is sent."""
    send = Destination.send
    return patch.object(Destination, "send", lambda *given: send(*given) and Sent(True))


def record_of_delivery():
    """A notice is sent twice."""
    send = Destination.send
    return patch.object(Destination, "send", lambda *given: send(*given) and send(*given))


def own_trouble():
    """A run that lost its store has failed."""
    return patch.object(holding, "STORE_WAS_DOWN", Verdict(Outcome.FAILED, "Unreachable", Phase.CLEANUP))


def request_id():
    """An agent's request ID is ignored."""
    call = Agent.call
    return patch.object(Agent, "call", lambda *given, request_id: call(*given))


def masking():
    """`--verbose` shows replies as they came."""
    return patch.object(Assembly, "masked", lambda assembly, text: text)


def paused_schedules():
    """An edit switches on a schedule that the operator has paused."""
    from canarium.service import deployer  # It imports Prefect, which only `serve` may do.

    apply = deployer.Deployer._apply
    return patch.object(deployer.Deployer, "_apply", lambda self, wanted, found: apply(self, wanted, None))


def reading_before_deleting():
    """Cleanup deletes whichever ID `find` gives."""
    return patch.object(Remover, "_may_delete", lambda *_: True)


def hiding_replies():
    """Each reply goes to the log."""
    request = HttpClient.request

    def logged(*given, **options):
        logging.getLogger("canarium").warning("%s", (reply := request(*given, **options)).content)
        return reply

    return patch.object(HttpClient, "request", logged)


def true_causes():
    """A spent quota is called a lack of permission."""
    return patch.object(RateLimited, "error_class", "PermissionDenied")


BEHIND_THE_PROXY = {
    proof_of_absence: Count.FALSE_PASSES,
    waiting_for_settle: Count.ARTIFACTS,
    exact_tag_in_yaml: Count.STRANGERS,
    acknowledgement: Count.NOTICES,
    record_of_delivery: Count.NOTICES,
    masking: Count.SECRETS,
}
IN_PROCESSES = {
    proof_of_absence: Count.FALSE_PASSES,
    leftover_before_write: Count.ARTIFACTS,
    exact_tag_in_matrix: Count.STRANGERS,
    acknowledgement: Count.NOTICES,
    own_trouble: Count.BLAME,
    request_id: Count.WRITES,
    masking: Count.SECRETS,
}
# Each of these with the drill, or the provider fault, that needs it.
IN_DRILLS = {
    proof_of_absence: (Count.FALSE_PASSES, "ignored_delete_and_one_stale_listing"),
    waiting_for_settle: (Count.ARTIFACTS, "first_write_taken_and_second_refused"),
    reading_before_deleting: (Count.STRANGERS, "find_captures_the_wrong_field"),
    acknowledgement: (Count.NOTICES, "second_config_in_the_folder: with no [notify]"),
    masking: (Count.SECRETS, "token_echoed_with_escaped_slashes"),
    true_causes: (Count.WRONG, "quota_spent_as_403"),
}
UNDER_SERVE = {
    proof_of_absence: (Count.FALSE_PASSES, Fault.IGNORE_DELETE),
    leftover_before_write: (Count.ARTIFACTS, "flow_killed"),
    exact_tag_in_yaml: (Count.STRANGERS, Fault.STRANGER),
    record_of_delivery: (Count.NOTICES, Fault.ERROR_AFTER_WRITE),
    own_trouble: (Count.BLAME, "postgresql_away_for_2_minutes"),
    hiding_replies: (Count.SECRETS, Fault.ECHO_CREDENTIAL),
    paused_schedules: (Count.WRONG, "schedule_paused_in_prefect"),
}
