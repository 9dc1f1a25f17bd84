import hashlib
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from canarium.errors import NotProvenGone, VerificationFailed, did_you_mean
from canarium.providers.linear.models import Account, Issue
from canarium.providers.linear.settings import LinearSettings
from canarium.scenarios.contract import Scenario, Target
from canarium.scenarios.run import Run

_DESCRIPTION = "A test issue. Canarium removes it by itself."
_LAG_SECONDS = 30

_TRASHED = (
    "Linear moved the issue to its trash instead of deleting it. Use an admin's API key with full access."
)


@dataclass(frozen=True)
class _Item:
    """One of a run's two issues, known from the tag alone."""

    tag: str
    kind: str

    @property
    def title(self) -> str:
        return f"Canary {self.kind} {self.tag}"

    @property
    def id(self) -> str:
        # Linear takes only IDs in the form of version 4, so a name-based version 5 will not do.
        return str(uuid.UUID(bytes=hashlib.sha256(self.title.encode()).digest()[:16], version=4))

    @property
    def fields(self) -> dict[str, str]:
        return {"id": self.id, "title": self.title, "description": _DESCRIPTION}


def _items(run: Run) -> tuple[_Item, _Item]:
    return _Item(run.tag, "issue"), _Item(run.tag, "todo")


class LinearRoundTrip(Scenario):
    id = "linear.workspace.round.trip"
    summary = "Create a Linear issue and a workspace todo, complete the todo, and delete both permanently."
    action_ids = (
        "linear.team.list",
        "linear.issue.list",
        "linear.issue.create",
        "linear.issue.read",
        "linear.issue.delete",
        "linear.todo.list",
        "linear.todo.create",
        "linear.todo.move",
    )
    settings_model = LinearSettings
    settings: LinearSettings

    def problems(self) -> Iterator[tuple[str, str]]:
        name, workspaces = self.settings.linear_workspace, self.config.workspaces
        if workspaces and name not in workspaces:
            advice = did_you_mean(name, workspaces) or " Add it."
            yield "linear_workspace", f'there is no [workspaces."{name}"] table.{advice}'

    def locate(self, run: Run) -> Target:
        self.account: Account = run.call("linear.team.list")
        return Target(
            self.account.viewer.organization_id, self.account.team(self.settings.linear_team_key).id
        )

    def exercise(self, run: Run) -> None:
        (issue, todo), board = _items(run), self._board(run)
        self.account.viewer.require_admin()
        run.call("linear.todo.list", **board, limit=1)  # A missing project shows before anything is created.
        run.call("linear.issue.create", team=run.target.container, **issue.fields)
        run.evidence("issue", issue.id)
        run.call("linear.todo.create", **board, **todo.fields)
        run.evidence("todo", todo.id)
        # A todo that never shows cannot be moved, and verify is where that is judged.
        with suppress(VerificationFailed):
            patience = min(_LAG_SECONDS, run.deadline.left / 4)
            run.eventually(lambda: run.call("linear.issue.read", id=todo.id), within=patience)
            run.call("linear.todo.move", **board, id=todo.id, state="completed")

    def verify(self, run: Run) -> None:
        issue, todo = _items(run)

        def holds() -> bool:
            self._read(run, issue)
            if self._read(run, todo).state.type != "completed":
                raise VerificationFailed("Linear accepted the todo's move, but the todo is not completed.")
            issues = run.call("linear.issue.list", team=run.target.container, contains=run.tag)
            todos = run.call("linear.todo.list", **self._board(run), contains=run.tag)
            return issue.id in {i.id for i in issues} and todo.id in {t.id for t in todos}

        hint = "The issues were stored, but a listing of the team or the project does not show them."
        run.eventually(holds, within=_LAG_SECONDS, hint=hint)

    def cleanup(self, run: Run) -> None:
        found = self._remaining(run)
        for item in found.values():
            run.saw(item.id)
        for issue in found:
            run.call("linear.issue.delete", id=issue.id)

        def is_gone() -> bool:
            remaining = self._remaining(run)
            if any(issue.trashed for issue in remaining):
                raise NotProvenGone(_TRASHED)
            return not remaining

        if found:
            run.eventually(is_gone, within=_LAG_SECONDS)

    def _board(self, run: Run) -> dict[str, str]:
        name = self.settings.linear_workspace
        workspace = self.config.workspaces.get(name)
        return {"team": run.target.container, "project": (workspace and workspace.linear_project) or name}

    def _read(self, run: Run, item: _Item) -> Issue:
        issue: Issue | None = run.call("linear.issue.read", id=item.id)
        sent = (item.id, item.title, _DESCRIPTION, run.target.container)
        if (
            not issue
            or issue.trashed
            or (issue.id, issue.title, (issue.description or "").strip(), issue.team.id) != sent
        ):
            raise VerificationFailed(detail=repr(issue))
        return issue

    def _remaining(self, run: Run) -> dict[Issue, _Item]:
        """By ID, which follows an issue that was renamed or moved, and by exact title within the team."""
        found = {}
        by_id = [run.call("linear.issue.read", id=item.id) for item in _items(run)]
        # An issue that the key cannot see looks missing. This listing fails if the team is out of sight,
        # provided that it does not go by what an earlier call learnt.
        run.reconnect()
        listed = run.call(
            "linear.issue.list", team=run.target.container, contains=run.tag, include_archived=True
        )
        for issue in {issue.id: issue for issue in [*listed, *by_id] if issue}.values():
            for item in _items(run):
                if issue.id == item.id or (issue.title, issue.team.id) == (item.title, run.target.container):
                    found[issue] = item
        return found
