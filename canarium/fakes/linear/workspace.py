"""One Linear organisation, and the resolvers of its schema."""

import itertools
import re
import uuid
from collections.abc import Callable, Mapping
from enum import StrEnum, auto
from typing import Any

from graphql import GraphQLError

from canarium.fakes.faults import Fault

TEAM_KEY = "CANARY"
PROJECT = "canary-workspace"

Entity = dict[str, Any]

_V4 = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}")
_STATES = (
    ("Released", "completed", 4),
    ("Backlog", "backlog", 0),
    ("Todo", "unstarted", 1),
    ("In Progress", "started", 2),
    ("Done", "completed", 3),
    ("Canceled", "canceled", 5),
)


class LinearFault(StrEnum):
    NOT_ADMIN = auto()
    USAGE_LIMIT = auto()
    IGNORE_MOVE = auto()
    CREATE_TWICE = auto()
    """Something on the way repeats each create, whose answer is then a conflict."""
    CONFLICT_AS_400 = auto()
    TRASH_ON_DELETE = auto()
    FORBID_DELETE = auto()
    """As if permanent deletion needed a scope that the key lacks."""
    REFUSED_DELETE_LOOKS_MISSING = auto()
    SECOND_DELETE_SUCCEEDS = auto()
    TRASHED_LOOKS_MISSING = auto()
    """A trashed issue does not resolve by ID, though it is listed among the archived."""
    SLOW_WRITE = auto()
    """The next few reads do not see a new issue."""
    SLOW_DELETE = auto()
    """The next few reads still see a deleted issue."""
    INACCESSIBLE_IS_FORBIDDEN = auto()
    """Otherwise, an issue of a hidden team looks missing."""
    FORBID_ALL_TEAMS = auto()
    """As if listing the teams that an admin administers needed a scope that the key lacks."""


def failure(message: str, code: str = "INPUT_ERROR") -> GraphQLError:
    kind = "invalid input" if code == "INPUT_ERROR" else code.lower().replace("_", " ")
    return GraphQLError(message, extensions={"code": code, "type": kind})


class Workspace:
    def __init__(self, faults: set[str]) -> None:
        self.organization = {"id": str(uuid.uuid4()), "urlKey": "canary"}
        self.teams: dict[str, Entity] = {}
        self.issues: dict[str, Entity] = {}
        self.hidden_teams: set[str] = set()
        """The keys of teams that the API key cannot see."""
        self._faults = faults
        self._numbers = itertools.count(1)
        self._stale: dict[str, Entity] = {}
        self._stale_reads = 0

    def add_team(self, key: str, *projects: str) -> Entity:
        team = self.teams[key] = _entity(key=key, name=key.title())
        team["all_projects"] = [_entity(name=name) for name in projects]
        team["all_states"] = [_entity(name=name, type=kind, position=at) for name, kind, at in _STATES]
        team["projects"] = lambda _, **page: self._page(team["all_projects"], **page)
        team["states"] = lambda _, **page: self._page(team["all_states"], **page)
        return team

    def add_issue(self, key: str, title: str, **fields: Any) -> Entity:
        team = self.teams[key]
        issue = _entity(identifier=f"{key}-{next(self._numbers)}", title=title, team=team) | fields
        issue.setdefault("state", team["all_states"][1])
        self.issues[issue["id"]] = issue
        return issue

    def root(self) -> Entity:
        return {
            "viewer": {"id": self.organization["id"], "admin": LinearFault.NOT_ADMIN not in self._faults},
            "organization": self.organization,
            "team": lambda _, id: _find("Team", self._visible_teams(), id),
            "teams": lambda _, **page: self._page(self._visible_teams(), **page),
            "administrableTeams": self._all_teams,
            "issue": lambda _, id: self._issue(self._as_read(), id),
            "issues": self._list,
            "issueCreate": self._create,
            "issueUpdate": self._update,
            "issueDelete": self._delete,
        }

    def _all_teams(self, _: object, **page: Any) -> Entity:
        if LinearFault.FORBID_ALL_TEAMS in self._faults:
            raise failure("Invalid scope: admin required", "FORBIDDEN")
        return self._page(list(self.teams.values()), **page)

    def _visible_teams(self) -> list[Entity]:
        return [team for key, team in self.teams.items() if key not in self.hidden_teams]

    def _visible(self, issue: Entity) -> bool:
        return issue["team"]["key"] not in self.hidden_teams

    def _as_read(self) -> dict[str, Entity]:
        self._stale_reads = max(self._stale_reads - 1, 0)
        return self._stale if self._stale_reads else self.issues

    def _lag(self, fault: LinearFault) -> None:
        if fault in self._faults and not self._stale_reads:
            self._stale, self._stale_reads = dict(self.issues), 5

    def _issue(self, issues: Mapping[str, Entity], id: str) -> Entity:
        issue = _find("Issue", list(issues.values()), id)
        if not self._visible(issue) and LinearFault.INACCESSIBLE_IS_FORBIDDEN in self._faults:
            raise failure("Forbidden", "FORBIDDEN")
        if not self._visible(issue) or (
            issue.get("trashed") and LinearFault.TRASHED_LOOKS_MISSING in self._faults
        ):
            raise failure("Entity not found: Issue")
        return issue

    def _list(
        self, _: object, filter: Mapping[str, Any] = {}, includeArchived: bool = False, **page: Any
    ) -> Entity:
        issues = [i for i in self._as_read().values() if includeArchived or not i.get("archivedAt")]
        return self._page([i for i in reversed(issues) if self._visible(i) and _matches(i, filter)], **page)

    def _page(self, nodes: list[Entity], first: int = 50, after: str | None = None, **_: object) -> Entity:
        if first > 250:
            raise failure("first must not be greater than 250")
        if after is None and Fault.PAGED in self._faults:
            return {"nodes": [], "pageInfo": {"hasNextPage": True, "endCursor": "0"}}
        end = int(after or 0) + first
        return {
            "nodes": nodes[end - first : end],
            "pageInfo": {"hasNextPage": end < len(nodes), "endCursor": str(end)},
        }

    def _create(self, _: object, input: Entity) -> Entity:
        if LinearFault.USAGE_LIMIT in self._faults:
            raise failure("Usage limit exceeded", "USAGE_LIMIT_EXCEEDED")
        id = input.get("id", str(uuid.uuid4()))
        if None in input.values() or not _V4.fullmatch(id):
            raise failure("Argument Validation Error")
        if id in self.issues:
            raise failure("conflict on insert of Issue")
        team = _find("Team", self._visible_teams(), input["teamId"])
        fields = {"id": id, "description": input.get("description")}
        if "projectId" in input:
            fields["project"] = _find("Project", team["all_projects"], input["projectId"])
        if "stateId" in input:
            fields["state"] = _find("WorkflowState", team["all_states"], input["stateId"])
        self._lag(LinearFault.SLOW_WRITE)
        return {"success": True, "issue": self.add_issue(team["key"], input["title"], **fields)}

    def _update(self, _: object, id: str, input: Entity) -> Entity:
        issue = self._issue(self.issues, id)
        moved = issue | {"state": _find("WorkflowState", issue["team"]["all_states"], input["stateId"])}
        if LinearFault.IGNORE_MOVE not in self._faults:
            issue.update(moved)
        return {"success": True, "issue": moved}

    def _delete(self, _: object, id: str, permanentlyDelete: bool = False) -> Entity:
        faults = self._faults
        if id not in self.issues and LinearFault.SECOND_DELETE_SUCCEEDS in faults:
            return {"success": True}
        issue = self._issue(self.issues, id)
        if permanentlyDelete and (LinearFault.NOT_ADMIN in faults or LinearFault.FORBID_DELETE in faults):
            if LinearFault.REFUSED_DELETE_LOOKS_MISSING in faults:
                raise failure("Entity not found: Issue")
            raise failure("Invalid scope: admin required", "FORBIDDEN")
        if permanentlyDelete and LinearFault.TRASH_ON_DELETE not in faults:
            self._lag(LinearFault.SLOW_DELETE)
            del self.issues[issue["id"]]
        else:
            issue.update(trashed=True, archivedAt="2030-01-01T00:00:00.000Z")
        return {"success": True}


def _entity(**fields: object) -> Entity:
    return {"id": str(uuid.uuid4()), **fields}


def _find(kind: str, entities: list[Entity], id: str) -> Entity:
    for entity in entities:
        if id in (entity["id"], entity.get("identifier")):
            return entity
    raise failure(f"Entity not found: {kind}")


def _matches(value: Any, wanted: Mapping[str, Any]) -> bool:
    comparators: dict[str, Callable[[Any], bool]] = {
        "eq": lambda operand: value == operand,
        "containsIgnoreCase": lambda operand: operand.lower() in value.lower(),
    }
    return value is not None and all(
        comparators[key](operand) if key in comparators else _matches(value.get(key), operand)
        for key, operand in wanted.items()
    )
