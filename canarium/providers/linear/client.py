"""Linear, where an issue is absent only if it neither resolves by ID nor is listed among the archived."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TypeVar
from unicodedata import normalize

from pydantic import TypeAdapter, ValidationError

from canarium.clients.deadline import Deadline
from canarium.clients.http import HttpClient, Reply
from canarium.clients.oauth import Tokens
from canarium.errors import (
    Effect,
    InvalidArguments,
    Misconfigured,
    PermissionDenied,
    ProviderError,
    UnexpectedReply,
    effect_of_failure,
)
from canarium.guard.masking import mask
from canarium.providers.linear.models import NEEDS_ADMIN, Account, Issue, Named, State, Team, Viewer
from canarium.providers.linear.operations import Operation
from canarium.providers.linear.replies import data_of, says
from canarium.providers.linear.settings import LinearTool

MAX_PAGES = 200

_NOT_FOUND = "Entity not found: Issue"
_CONFLICT = "conflict on insert of Issue"

ValueT = TypeVar("ValueT")


class LinearClient:
    def __init__(self, tool: LinearTool, deadline: Deadline, state_dir: Path) -> None:
        self._tool = tool
        self._http = HttpClient(deadline)
        self._tokens = tool.oauth and Tokens(tool.oauth, state_dir, self._http, deadline)
        self._projects: dict[str, list[Named]] = {}

    def close(self) -> None:
        self._http.close()

    @cached_property
    def viewer(self) -> Viewer:
        with effect_of_failure(Effect.NONE):
            return _take(Viewer, data_of(self._send(Operation.VIEWER)))

    @cached_property
    def account(self) -> Account:
        with effect_of_failure(Effect.NONE):
            return Account(viewer=self.viewer, teams=list(self._nodes(Team, Operation.TEAMS, "teams")))

    def sees_every_team(self) -> bool:
        """False also if Linear will not say. An admin administers even the teams whose issues it cannot see."""
        with effect_of_failure(Effect.NONE):
            visible = {team.id for team in self._nodes(Team, Operation.TEAMS, "teams", archived=True)}
            try:
                every = {team.id for team in self._nodes(Named, Operation.ALL_TEAMS, "administrableTeams")}
            except (PermissionDenied, ProviderError) as error:
                if (error.status or 0) >= 500:
                    raise
                return False
        return self.viewer.is_admin and every == visible

    def project(self, team: Team, name_or_id: str) -> Named:
        wanted = normalize("NFC", name_or_id)
        with effect_of_failure(Effect.NONE):
            if team.id not in self._projects:
                self._projects[team.id] = list(
                    self._nodes(Named, Operation.PROJECTS, "team.projects", team=team.id)
                )
            found = [p for p in self._projects[team.id] if wanted in (p.id, normalize("NFC", p.name))]
            if len(found) == 1:
                return found[0]
            raise Misconfigured(
                "Several of the team's projects have that name. Rename one, so that the name is unique."
                if found
                else "The team has no project of that name. Check `linear_workspace` and `linear_project`."
            )

    def state(self, team: Team, kind: str) -> State:
        """The team's first state of this type."""
        with effect_of_failure(Effect.NONE):
            states = [
                s for s in self._nodes(State, Operation.STATES, "team.states", team=team.id) if s.type == kind
            ]
            if not states:
                raise Misconfigured("The team's workflow has no state of that type. Add one.")
        return min(states, key=lambda state: state.position)

    def issues(
        self, team: Team, project: Named | None, contains: str, archived: bool, limit: int
    ) -> list[Issue]:
        wanted: dict[str, object] = {"team": {"id": {"eq": team.id}}}
        if project:
            wanted["project"] = {"id": {"eq": project.id}}
        if contains:
            wanted["title"] = {"containsIgnoreCase": contains}
        return list(
            islice(self._nodes(Issue, Operation.ISSUES, "issues", filter=wanted, archived=archived), limit)
        )

    def read(self, id: str) -> Issue | None:
        reply = self._send(Operation.ISSUE, id=id)
        if not says(reply, _NOT_FOUND):
            return _take(Issue, data_of(reply), "issue")
        if re.fullmatch(r"\w+-\d+", id):  # A filter takes only a UUID.
            return None
        return next(
            self._nodes(Issue, Operation.ISSUES, "issues", filter={"id": {"eq": id}}, archived=True), None
        )

    def create(self, id: str, team: Team, title: str, optional: Mapping[str, str]) -> Issue:
        fields = {"id": id, "teamId": team.id, "title": title} | {k: v for k, v in optional.items() if v}
        reply = self._send(Operation.CREATE, input=fields)
        if not says(reply, _CONFLICT):
            return _take(Issue, _payload(reply, "issueCreate"), "issue")
        # Something on the way may have sent the request twice.
        with effect_of_failure(Effect.UNKNOWN):
            existing = self.read(id)
        if existing and (existing.title, existing.team.id, bool(existing.trashed)) == (title, team.id, False):
            return existing
        effect = Effect.FINAL if existing else Effect.UNKNOWN
        raise ProviderError(
            "Another issue has that ID.", detail=reply.text, effect=effect, status=reply.status
        )

    def move(self, team: Team, project: Named, id: str, kind: str) -> Issue:
        with effect_of_failure(Effect.NONE):
            todo = self.read(id)
        if not todo or (todo.team.id, todo.project and todo.project.id) != (team.id, project.id):
            raise InvalidArguments("That project has no such todo.")
        reply = self._send(Operation.MOVE, id=todo.id, state=self.state(team, kind).id)
        return _take(Issue, _payload(reply, "issueUpdate"), "issue")

    def trash(self, id: str) -> None:
        _payload(self._send(Operation.TRASH, id=id), "issueDelete")

    def delete(self, id: str) -> None:
        self.viewer.require_admin()
        reply = self._send(Operation.DELETE, id=id)
        if says(reply, _NOT_FOUND):
            with effect_of_failure(Effect.FINAL):
                if self.read(id) is None:
                    return
        try:
            _payload(reply, "issueDelete")
        except PermissionDenied as error:
            raise PermissionDenied(
                NEEDS_ADMIN, detail=error.detail, effect=error.effect, status=reply.status
            ) from None

    def _send(self, operation: Operation, **variables: object) -> Reply:
        def post(authorization: str) -> Reply:
            body = {"query": operation, "variables": variables}
            return self._http.request(
                "POST", self._tool.url, headers={"Authorization": authorization}, json=body
            )

        def post_with(token: str) -> Reply:
            reply = post(f"Bearer {token}")
            reply = replace(reply, content=mask(reply.text, [token]).encode())
            if reply.status == 401:
                raise reply.error()
            return reply

        return self._tokens.use(post_with) if self._tokens else post(self._tool.authorization)

    def _nodes(
        self, kind: type[ValueT], operation: Operation, path: str, **variables: object
    ) -> Iterator[ValueT]:
        """Every page's items. An empty page is not the end."""
        cursors: set[str] = set()
        for _ in range(MAX_PAGES):
            data = data_of(self._send(operation, **variables))
            yield from (_take(kind, node) for node in _take(list[object], data, f"{path}.nodes"))
            if not _take(bool, data, f"{path}.pageInfo.hasNextPage"):
                return
            variables["after"] = cursor = _take(str, data, f"{path}.pageInfo.endCursor")
            if cursor in cursors:
                break
            cursors.add(cursor)
        raise UnexpectedReply("Linear's listing repeats its pages, or has more of them than Canarium reads.")


def _payload(reply: Reply, mutation: str) -> dict[str, object]:
    payload = _take(dict[str, object], data_of(reply), mutation)
    if not _take(bool, payload, "success"):
        raise ProviderError(detail=reply.text, status=reply.status)
    return payload


def _take(kind: type[ValueT], data: object, path: str = "") -> ValueT:
    value = data
    for key in filter(None, path.split(".")):
        value = value.get(key) if isinstance(value, dict) else None
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError:
        raise UnexpectedReply(detail=repr(data)) from None
