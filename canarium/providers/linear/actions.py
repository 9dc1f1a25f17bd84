"""The Linear actions. A todo is an issue of a project."""

import uuid
from contextlib import AbstractContextManager, closing
from functools import partial
from typing import TYPE_CHECKING

from pydantic import UUID4, Field

from canarium.actions.descriptors import Access, Arguments, HostActionDescriptor, Requirement
from canarium.actions.session import Call
from canarium.config.settings import Text
from canarium.providers.linear.models import Account, Issue, StateType
from canarium.providers.linear.settings import LinearTool

if TYPE_CHECKING:
    from canarium.providers.linear.client import LinearClient

MAX_LISTED = 1000


class InTeam(Arguments):
    team: Text = Field(description="The team's key or ID.")


class InProject(InTeam):
    project: Text = Field(description="The name or ID of the project that holds the todos.")


class IssueSearch(InTeam):
    contains: str = Field(default="", max_length=500, description="Text to look for in titles.")
    include_archived: bool = Field(default=False, description="Also list archived and trashed issues.")
    limit: int = Field(default=50, ge=1, le=MAX_LISTED)


class NewIssue(InTeam):
    title: Text
    description: str = Field(default="", description="Markdown.")
    id: UUID4 | None = Field(default=None, description="Generated if left out.")


class OneIssue(Arguments):
    id: str = Field(
        pattern=r"^[\w-]{1,64}$", description="The issue's ID, or its identifier, such as ENG-12."
    )


class TodoSearch(IssueSearch, InProject):
    pass


class NewTodo(NewIssue, InProject):
    pass


class TodoMove(OneIssue, InProject):
    state: StateType = Field(description="The todo goes to the team's first state of this type.")


def _connect(call: Call) -> AbstractContextManager["LinearClient"]:
    from canarium.providers.linear.client import LinearClient

    return closing(LinearClient(call.settings(LinearTool), call.deadline, call.state_dir))


def list_teams(call: Call, _: Arguments) -> Account:
    return call.connect(_connect).account


def check_teams(call: Call, _: Arguments) -> bool:
    return call.connect(_connect).sees_every_team()


def list_issues(call: Call, search: IssueSearch) -> list[Issue]:
    linear = call.connect(_connect)
    team = linear.account.team(search.team)
    project = linear.project(team, search.project) if isinstance(search, TodoSearch) else None
    return linear.issues(team, project, search.contains, search.include_archived, search.limit)


def create_issue(call: Call, new: NewIssue) -> Issue:
    linear = call.connect(_connect)
    team, optional = linear.account.team(new.team), {"description": new.description}
    if isinstance(new, NewTodo):
        optional["projectId"] = linear.project(team, new.project).id
        optional["stateId"] = linear.state(team, "unstarted").id
    return linear.create(str(new.id or uuid.uuid4()), team, new.title, optional)


def read_issue(call: Call, one: OneIssue) -> Issue | None:
    return call.connect(_connect).read(one.id)


def trash_issue(call: Call, one: OneIssue) -> None:
    call.connect(_connect).trash(one.id)


def delete_issue(call: Call, one: OneIssue) -> None:
    call.connect(_connect).delete(one.id)


def move_todo(call: Call, move: TodoMove) -> Issue:
    linear = call.connect(_connect)
    team = linear.account.team(move.team)
    return linear.move(team, linear.project(team, move.project), move.id, move.state)


def probe(call: Call) -> None:
    list_teams(call, Arguments())


_descriptor = partial(
    HostActionDescriptor,
    tool_types=("linear",),
    probe=probe,
    requirements=(
        Requirement("workspace_tool", "linear", "A tool of this type."),
        Requirement("credential_reference", "api_key", "A Linear API key, unless there is an `oauth` table."),
    ),
    setup_hint='Add a tool of type "linear" to one of the workspace\'s profiles.',
    recovery_hint="Check Linear's status and the tool's API key.",
    documentation="docs/providers/linear.md",
)

DESCRIPTORS = [
    _descriptor(
        id="linear.team.list",
        request="query teams",
        tool_name="linear_list_teams",
        summary="List the Linear teams that the key can see.",
        handler=list_teams,
        access=Access.READ,
    ),
    _descriptor(
        id="linear.issue.list",
        request="query issues",
        tool_name="linear_list_issues",
        summary="List a team's issues.",
        handler=list_issues,
        arguments=IssueSearch,
        access=Access.READ,
    ),
    _descriptor(
        id="linear.issue.create",
        request="mutation issueCreate",
        tool_name="linear_create_issue",
        summary="Create an issue.",
        handler=create_issue,
        arguments=NewIssue,
        access=Access.WRITE,
    ),
    _descriptor(
        id="linear.issue.read",
        request="query issue(${id})",
        tool_name="linear_read_issue",
        summary="Read an issue, even a trashed one. Null means that no team that the key can see has it.",
        handler=read_issue,
        arguments=OneIssue,
        access=Access.READ,
    ),
    _descriptor(
        id="linear.issue.delete",
        request="mutation issueDelete(${id})",
        tool_name="linear_delete_issue",
        summary="Permanently delete an issue or a todo.",
        handler=delete_issue,
        arguments=OneIssue,
        access=Access.WRITE,
        creates=False,
    ),
    _descriptor(
        id="linear.todo.list",
        request="query issues",
        tool_name="linear_list_todos",
        summary="List a project's todos.",
        handler=list_issues,
        arguments=TodoSearch,
        access=Access.READ,
    ),
    _descriptor(
        id="linear.todo.create",
        request="mutation issueCreate",
        tool_name="linear_create_todo",
        summary="Add a todo to a project.",
        handler=create_issue,
        arguments=NewTodo,
        access=Access.WRITE,
    ),
    _descriptor(
        id="linear.todo.move",
        request="mutation issueUpdate(${id})",
        tool_name="linear_move_todo",
        summary="Move a project's todo to another state.",
        handler=move_todo,
        arguments=TodoMove,
        access=Access.WRITE,
        creates=False,
    ),
]

FOR_CLEANUP = [
    _descriptor(
        id="linear.team.check",
        request="query administrableTeams",
        summary="Say whether the key can see every team's issues.",
        handler=check_teams,
        access=Access.READ,
    ),
    _descriptor(
        id="linear.issue.trash",
        request="mutation issueDelete(${id})",
        summary="Move an issue to the trash.",
        handler=trash_issue,
        arguments=OneIssue,
        access=Access.WRITE,
        creates=False,
    ),
]
