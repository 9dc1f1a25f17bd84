"""A receiver that can fail, and whether it got exactly the notices that a scenario's outcomes call for."""

import re
import time
from collections.abc import Iterable

from benchmarks.fault_campaign.leaks import SECRET_STEM
from canarium.fakes.notices import NoticeReceiver
from canarium.fakes.server import Response, Silence


class Receiver(NoticeReceiver):
    """Its `state` is "up", "down", "slow", or "mute": it takes a notice and loses its answer."""

    def __init__(self):
        super().__init__()
        self.state = "up"
        self.acknowledged: list[dict[str, str]] = []
        self.on_notice = lambda: None
        self.instead = lambda request: None
        """It may answer in the receiver's place."""

    @property
    def secret_url(self) -> str:
        return f"{self.apprise_url}/{SECRET_STEM}"

    def handle(self, request):
        if answer := self.instead(request):
            return answer
        notice, state = request.json() | {"at": time.time()}, self.state
        if state == "down":
            return Response(503)
        self.notices.append(notice)
        if state == "mute":
            return Silence.DROP
        self.acknowledged.append(notice)
        self.on_notice()
        time.sleep(6 if state == "slow" else 0)
        return Response(200)


def notices_owed(runs) -> list[tuple[str, str]]:
    """The kind and run ID of each notice that one scenario's outcomes call for, worked out afresh."""
    owed, state = [], "new"
    for run in runs:
        if run.outcome == "passed":
            owed += [("recovered", run.run_id)] if state == "broken" else []
            state = "sound"
        elif run.outcome in ("failed", "cleanup_failed") and state == "sound":
            owed.append(("regression", run.run_id))
            state = "broken"
    return owed


def misdelivered(receiver: Receiver, subject: str, runs, may_repeat=lambda notice: False) -> Iterable[str]:
    """`subject` is the scenario as titles name it. A summary stands for as many notices as it says.

    `may_repeat` says whether a notice's sender may have died, or lost its store, before noting the answer.
    """
    title = re.compile(
        rf"Canarium: {re.escape(subject)} (?:summary of (\d+) notices, last )?(regression|recovered)"
    )
    owed, place, excused = notices_owed(runs), 0, set()
    for notice in receiver.acknowledged:
        if not (found := title.fullmatch(notice["title"])):
            continue
        got = (found[2], re.search(r"Run: (\S+)", notice["message"])[1])
        if got not in owed:
            yield f"{subject}: {got} was not owed"
            continue
        last = owed.index(got)
        first = last + 1 - int(found[1] or 1)
        yield from (f"{subject}: {lost} was lost or overtaken" for lost in owed[place:first])
        if not excused.issuperset(range(first, min(place, last + 1))):
            yield f"{subject}: {got} was repeated"
        excused |= set(range(first, last + 1)) if may_repeat(notice) else set()
        place = max(place, last + 1)
    yield from (f"{subject}: {lost} was lost" for lost in owed[place:])
