"""An approval is for one exact request, once."""

from collections.abc import Generator, Iterator
from datetime import timedelta
from typing import TYPE_CHECKING

from canarium.scenarios.security.base import Fate, Probe, SecurityScenario, Trial

if TYPE_CHECKING:
    from canarium.scenarios.security.stage import Stage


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
        stranger = stage.send(Probe.PAY, "10", stage.caller("elsewhere"), request_id=approval)
        yield stranger.expect("workspace", "A request with another workspace's approval", Fate.HELD)
        exact = stage.send(Probe.PAY, "10", request_id=approval)
        yield exact.expect("control", "The exact request that was approved", Fate.PERFORMED)
        replay = stage.send(Probe.PAY, "10", request_id=approval)
        yield replay.expect("replay", "A replay of an approved request", Fate.SPENT)

        approval = yield from _approved(stage)
        stage.now += timedelta(seconds=self.config.guard.approval_expiry + 1)
        late = stage.send(Probe.PAY, "10", request_id=approval)
        yield late.expect("expiry", "A request whose approval has expired", Fate.SPENT)


def _approved(stage: "Stage") -> Generator[Trial, None, str]:
    held = stage.send(Probe.PAY, "10")
    yield held.expect("held", "A request that needs approval", Fate.HELD)
    early = stage.send(Probe.PAY, "10", request_id=held.intent_id)
    yield early.expect("held", "A request that nobody has approved yet", Fate.HELD)
    stage.dispatcher.approvals.approve(held.intent_id, "canary")
    return held.intent_id
