from canarium.digests import digest
from canarium.errors import Misconfigured, NotProvenGone, VerificationFailed
from canarium.providers.deployment.actions import DESCRIPTORS, Page
from canarium.providers.deployment.settings import DeploymentSettings
from canarium.scenarios.contract import Scenario
from canarium.scenarios.finding import Presence
from canarium.scenarios.forms import holds_tag
from canarium.scenarios.run import Run

_NOTHING_THERE = (None, 404, 410, 502, 503)
"""No answer, or that of a proxy with nothing behind it. It counts only once `list` has dropped the tag too."""
_ECHO = (
    "`url` reports the tag before anything is deployed, so it proves nothing. "
    "Use an address that only the preview itself answers."
)


class DeploymentRoundTrip(Scenario):
    id = "deployment.round.trip"
    summary = "Deploy a preview with your own commands, see its URL report the tag, and tear it down."
    action_ids = tuple(descriptor.id for descriptor in DESCRIPTORS)
    settings_model = DeploymentSettings
    settings: DeploymentSettings
    lag = 30

    def exercise(self, run: Run) -> None:
        if (before := run.call("deployment.check", tag=run.tag)).reports_tag:
            raise Misconfigured(_ECHO)
        run.remember("status before", str(before.status))
        run.call("deployment.apply", tag=run.tag)

    def verify(self, run: Run) -> None:
        def is_up() -> bool:
            page: Page = run.call("deployment.check", tag=run.tag)
            if not page.reports_tag:
                answer = (
                    f"answers HTTP {page.status}, not a 2xx with the tag" if page.status else "is unreachable"
                )
                raise VerificationFailed(
                    f"The `deploy` command succeeded, but `url` {answer}.", status=page.status
                )
            return True

        run.eventually(is_up, within=self.settings.deployment_ready_within)
        run.sighted(run.tag)
        run.evidence("preview", run.tag)

    def find(self, run: Run) -> list[str]:
        return [run.tag] if holds_tag(str(run.call("deployment.list", tag=run.tag)), run.tag) else []

    def search_digest(self, run: Run) -> str:
        table = self.config.tools[run.state.tools[0]]
        return digest(repr(table["list"]), repr(table.get("cwd")))

    def remove(self, run: Run, item: str) -> None:
        run.call("deployment.remove", tag=item)

    def recheck(self, run: Run, item_id: str) -> Presence:
        page: Page = run.call("deployment.check", tag=item_id)
        if page.reports_tag:
            return Presence.THERE
        if page.status in _NOTHING_THERE or str(page.status) == run.recall("status before"):
            return Presence.GONE
        raise NotProvenGone(
            f"`url` answers HTTP {page.status}, unlike before the deploy, so the preview may still be up.",
            status=page.status,
        )
