import hashlib
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from canarium.errors import (
    ActionError,
    Effect,
    NotProvenGone,
    UnexpectedReply,
    VerificationFailed,
    did_you_mean,
)
from canarium.providers.linear.actions import FOR_CLEANUP, MAX_LISTED
from canarium.providers.linear.models import Account, Issue
from canarium.providers.linear.settings import LinearSettings
from canarium.scenarios.contract import Scenario, Target
from canarium.scenarios.finding import Presence
from canarium.scenarios.run import Run

_DESCRIPTION = "A test issue. Canarium removes it by itself."
_EXISTS, _DELETED, _BINNED = "exists", "deleted", "binned"
"""The last that is known of an issue, remembered under its ID. A binned one was seen in the trash, then deleted."""

_OUT_OF_SIGHT = (
    "An issue is missing, and may be in a team that the key cannot see. Give the key every team and run "
    "`canarium sweep`, or delete the issue by hand and run `canarium leftovers forget`."
)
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


def _is_ours(run: Run, issue: Issue) -> bool:
    place = (issue.title, issue.team.id)
    return any(issue.id == item.id or place == (item.title, run.target.container) for item in _items(run))


def _is_trashed(run: Run, id: str) -> bool:
    issue: Issue | None = run.call("linear.issue.read", id=id)
    return bool(issue and issue.trashed)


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
    also_calls = tuple(descriptor.id for descriptor in FOR_CLEANUP)
    settings_model = LinearSettings
    settings: LinearSettings
    lag = 30

    def problems(self) -> Iterator[tuple[str, str]]:
        name, workspaces = self.settings.linear_workspace, self.config.workspaces
        if workspaces and name not in workspaces:
            advice = did_you_mean(name, workspaces) or " Add it."
            yield "linear_workspace", f'there is no [workspaces."{name}"] table.{advice}'

    def locate(self, run: Run) -> Target:
        self._deleted: dict[str, str] = {}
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
            patience = min(self.lag, run.deadline.left / 4)
            run.eventually(lambda: run.call("linear.issue.read", id=todo.id), within=patience)
            run.remember(todo.id, _EXISTS)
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
        run.eventually(holds, within=self.lag, hint=hint)

    def find(self, run: Run) -> list[Issue]:
        """By ID, which follows an issue that was renamed or moved, and by exact title within the team."""
        by_id = [run.call("linear.issue.read", id=item.id) for item in _items(run)]
        # An issue that the key cannot see looks missing. This listing fails if the team is out of sight,
        # provided that it does not go by what an earlier call learnt.
        run.reconnect()
        search = {"contains": run.tag, "include_archived": True, "limit": MAX_LISTED}
        listed = run.call("linear.issue.list", team=run.target.container, **search)
        if len(listed) == MAX_LISTED:
            raise UnexpectedReply(
                "Linear's search gives more issues than Canarium reads, so it proves nothing."
            )
        found = {issue.id: issue for issue in [*listed, *by_id] if issue and _is_ours(run, issue)}
        for id in {*found, *self._deleted}:
            run.remember(id, _EXISTS if id in found else self._deleted[id])
        if any(issue.trashed and self._deleted.get(issue.id) == _DELETED for issue in found.values()):
            raise NotProvenGone(_TRASHED)
        return list(found.values())

    def remove(self, run: Run, item: Issue) -> None:
        # Beside a hidden team, "not found" after a delete could mean "moved". A read shows the trash for certain.
        needs_trash = not run.call("linear.team.check")
        if needs_trash and not item.trashed:
            run.call("linear.issue.trash", id=item.id)
            run.eventually(lambda: _is_trashed(run, item.id), within=min(self.lag, run.deadline.left / 4))
        fate = _BINNED if needs_trash else _DELETED
        run.remember(item.id, fate)  # Beforehand, since the process may die before the answer.
        try:
            run.call("linear.issue.delete", id=item.id)
        except ActionError as error:
            with suppress(ActionError):
                if error.effect is not Effect.UNKNOWN or run.call("linear.issue.read", id=item.id):
                    run.remember(item.id, _EXISTS)
            raise
        self._deleted[item.id] = fate

    def recheck(self, run: Run, item_id: str) -> Presence:
        if not (issue := run.call("linear.issue.read", id=item_id)):
            return Presence.GONE
        return Presence.THERE if _is_ours(run, issue) else Presence.CHANGED

    def is_gone(self, run: Run, item_ids: Sequence[str]) -> bool | None:
        """Linear says "not found" of a hidden team's issue too, so each absence needs an explanation."""
        fates = [run.recall(id) for id in {*item_ids, *(item.id for item in _items(run))}]
        may_be_hidden = fates.count(_BINNED) < run.state.ledger.trail("").owed
        may_be_hidden = may_be_hidden and not run.call("linear.team.check")
        if (is_gone := super().is_gone(run, item_ids)) is False:
            return False
        if may_be_hidden or _EXISTS in fates:
            raise NotProvenGone(_OUT_OF_SIGHT)
        return is_gone

    def _board(self, run: Run) -> dict[str, str]:
        name = self.settings.linear_workspace
        workspace = self.config.workspaces.get(name)
        return {"team": run.target.container, "project": (workspace and workspace.linear_project) or name}

    def _read(self, run: Run, item: _Item) -> Issue:
        issue: Issue | None = run.call("linear.issue.read", id=item.id)
        if issue:
            run.sighted(item.id)
            run.remember(item.id, _EXISTS)
        sent = (item.id, item.title, _DESCRIPTION, run.target.container)
        if (
            not issue
            or issue.trashed
            or (issue.id, issue.title, (issue.description or "").strip(), issue.team.id) != sent
        ):
            raise VerificationFailed(detail=repr(issue))
        return issue
