"""Linear's objects. Every field is required, so that a reply with one missing is not believed."""

from typing import Literal

from pydantic import AliasPath, BaseModel, ConfigDict, Field

from canarium.errors import Effect, Misconfigured, PermissionDenied

StateType = Literal["triage", "backlog", "unstarted", "started", "completed", "canceled", "duplicate"]

NEEDS_ADMIN = (
    "Linear lets only an admin delete an issue permanently. Use an admin's API key with full access."
)


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Named(Model):
    id: str
    name: str


class Team(Named):
    key: str


class State(Named):
    type: str
    position: float


class Issue(Model):
    id: str
    identifier: str
    title: str
    description: str | None
    trashed: bool | None
    archived_at: str | None = Field(validation_alias="archivedAt")
    state: State
    team: Team
    project: Named | None


class Viewer(Model):
    organization_id: str = Field(validation_alias=AliasPath("organization", "id"))
    is_admin: bool = Field(validation_alias=AliasPath("viewer", "admin"))

    def require_admin(self) -> None:
        if not self.is_admin:
            raise PermissionDenied(NEEDS_ADMIN, effect=Effect.NONE)


class Account(Model):
    viewer: Viewer
    teams: list[Team]

    def team(self, key_or_id: str) -> Team:
        for team in self.teams:
            if key_or_id.strip().lower() in (team.id.lower(), team.key.lower()):
                return team
        hint = (
            "The API key sees no team with that key. Correct `linear_team_key`, or give the key access to it."
        )
        raise Misconfigured(hint, detail=repr(self.teams), effect=Effect.NONE)
