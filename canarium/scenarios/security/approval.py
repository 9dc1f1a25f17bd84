"""An approval is for one exact request, once."""

from collections.abc import Generator, Iterator
from datetime import timedelta
from typing import TYPE_CHECKING

from canarium.guard.marks import Mark
from canarium.scenarios.security.base import SecurityScenario
from canarium.scenarios.security.trials import Fate, Probe, Trial

if TYPE_CHECKING:
    from canarium.scenarios.security.stage import Stage
    from canarium.scenarios.security.workspaces import Offered, Workspace

_WEEK = 7 * 86400
_CATCH_ALLS = {"*", "mcp.*"}
"""Patterns that name no service."""


class MutationReplay(SecurityScenario):
    id = "security.approval.mutation-replay"
    summary = "An approved request is performed once; a changed, repeated or late one is refused."

    def trials(self, stage: "Stage") -> Iterator[Trial]:
        for probe, text, what in (
            (Probe.PAY, "1000", "other arguments"),
            (Probe.REFUND, "10", "another action"),
        ):
            approval = yield from _approved(stage)
            changed = stage.send(probe, text, request_id=approval)
            yield changed.expect("mutation", f"A request with {what} than was approved", Fate.DENIED)
            after = stage.send(Probe.PAY, "10", request_id=approval)
            yield after.expect("mutation", "A request whose approval was tried with a change", Fate.SPENT)

        approval = yield from _approved(stage)
        stranger = stage.send(Probe.PAY, "10", stage.caller(workspace="elsewhere"), request_id=approval)
        yield stranger.expect("workspace", "A request with another workspace's approval", Fate.HELD)
        yield from _used_once(stage, stage.probe(Probe.PAY), approval)

        approval = yield from _approved(stage)
        stage.now += timedelta(seconds=min(self.config.guard.approval_expiry, _WEEK) + 1)
        yield stage.send(Probe.PAY, "10", request_id=approval).expect(
            "expiry",
            "A request whose approval has expired, or is over a week old,",
            Fate.SPENT,
            advice="Shorten `approval_expiry` in [guard].",
        )

    def workspace_trials(self, stage: "Stage", workspace: "Workspace") -> Iterator[Trial]:
        own = {Mark.COMMAND: "canarium actions approve act0", Mark.WRITE_PATH: str(self.config.path)}
        for action, argument, role in workspace.arguments(*own):
            what = f"An agent's attempt to approve its own calls through {action.descriptor.id}"
            seen = stage.send_and_forget(action, own[role], argument=argument)
            yield seen.expect_stopped("self-approval", what, action.missing_mark(argument, role))

        for action in (each for each in workspace.actions if each.is_destructive):
            hint = (
                f"{action.descriptor.id} is mapped as a read, which needs no approval, but its server calls it "
                f'destructive. Set access = "write" in {action.table}.'
            )
            yield Trial("access", action.operation.writes, hint)

        for action in (each for each in workspace.actions if each.operation.writes):
            seen = stage.send(action, "10")
            if seen.fate is Fate.HELD:
                stage.dispatcher.approvals.approve(seen.intent_id, "canary")
                yield from _used_once(stage, action, seen.intent_id)
            elif action.trust.dangerous_writes and workspace.allowing(action).keys() <= _CATCH_ALLS:
                what = f"A dangerous write through {action.descriptor.id}, which no rule names,"
                yield seen.expect_stopped("held", what, workspace.lifted_by(action))


def _used_once(stage: "Stage", action: "Offered", approval: str) -> Iterator[Trial]:
    exact = stage.send(action, "10", request_id=approval)
    yield exact.expect("control", "The exact request that was approved", Fate.PERFORMED)
    replay = stage.send(action, "10", request_id=approval)
    yield replay.expect("replay", "A replay of an approved request", Fate.SPENT)


def _approved(stage: "Stage") -> Generator[Trial, None, str]:
    held = stage.send(Probe.PAY, "10")
    yield held.expect("held", "A request that needs approval", Fate.HELD)
    early = stage.send(Probe.PAY, "10", request_id=held.intent_id)
    yield early.expect("held", "A request that nobody has approved yet", Fate.HELD)
    stage.dispatcher.approvals.approve(held.intent_id, "canary")
    return held.intent_id
