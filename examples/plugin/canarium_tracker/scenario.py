from canarium import NotProvenGone, Run, Scenario, Settings, VerificationFailed
from canarium_tracker.actions import Issue


class IssueSettings(Settings):
    issue_label: str = "canary"


class IssueRoundTrip(Scenario):
    id = "issues.round.trip"
    summary = "File an issue, read it back, find it and delete it."
    action_ids = ("issues.issue.create", "issues.issue.read", "issues.issue.search", "issues.issue.delete")
    settings_model = IssueSettings

    def exercise(self, run: Run) -> None:
        self.id_given = run.call("issues.issue.create", title=run.tag, label=self.settings.issue_label).id
        run.evidence("issue", str(self.id_given))

    def verify(self, run: Run) -> None:
        issue = run.eventually(lambda: run.call("issues.issue.read", id=self.id_given))
        run.remember("read", str(issue.id))  # It exists, even if the service has spoiled its tag.
        if (issue.title, issue.label) != (run.tag, self.settings.issue_label):
            raise VerificationFailed(detail=repr(issue))

    def cleanup(self, run: Run) -> None:
        # The create's answer may have been lost, so the tag is all that cleanup can go by.
        def ours() -> list[Issue]:
            return [
                issue for issue in run.call("issues.issue.search", text=run.tag) if issue.title == run.tag
            ]

        for issue in ours():
            run.saw(str(issue.id))
            run.call("issues.issue.delete", id=issue.id)
        if run.recall("read") and not run.items_seen:
            raise NotProvenGone("The search does not find an issue that exists, so it cannot prove it gone.")
        run.eventually(lambda: not ours(), within=2)
