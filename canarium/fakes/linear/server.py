import json
import time
import uuid
from dataclasses import replace
from functools import cache, lru_cache
from importlib.resources import files

from graphql import DocumentNode, GraphQLError, GraphQLSchema, build_schema, execute_sync, parse, validate

from canarium.fakes.faults import FaultyServer, Kind
from canarium.fakes.linear.workspace import PROJECT, TEAM_KEY, LinearFault, Workspace, failure
from canarium.fakes.server import Request, Response, json_response


@cache
def schema() -> GraphQLSchema:
    return build_schema(files(__package__).joinpath("schema.graphql").read_text(encoding="utf-8"))


@lru_cache(maxsize=64)
def _document(query: str) -> DocumentNode:
    document = parse(query)
    if errors := validate(schema(), document):
        raise errors[0]
    return document


class FakeLinear(FaultyServer):
    """An organisation with one team, which has one project. It takes `Fault` and `LinearFault`."""

    def __init__(self, team_key: str = TEAM_KEY, project: str = PROJECT) -> None:
        super().__init__()
        self.workspace = Workspace(self.faults)
        self.workspace.add_team(team_key, project)
        self.access_tokens: set[str] = set()
        self._team_key, self._project = team_key, project

    def tool_table(self) -> str:
        """The `[tools.linear]` table for this server."""
        return f'[tools.linear]\ntype = "linear"\nurl = "{self.url}/graphql"\napi_key = "{self.secret}"\n'

    def canary_settings(self) -> dict[str, str]:
        """The keys of `[canary]` that point the round trip at this team and project."""
        return {"linear_team_key": self._team_key, "linear_workspace": self._project}

    def items(self) -> list[str]:
        with self.lock:
            return sorted(issue["title"] for issue in self.workspace.issues.values())

    def kind(self, request: Request) -> Kind:
        query = request.json()["query"]
        if not query.lstrip().startswith("mutation"):
            return Kind.READ
        return (
            Kind.CREATE if "issueCreate" in query else Kind.DELETE if "issueDelete" in query else Kind.OTHER
        )

    def serve(self, request: Request) -> Response:
        authorization = request.headers.get("authorization")
        if authorization == f"Bearer {self.secret}":
            return _rejection(400, failure("An API key is not a Bearer token"))
        if authorization not in (self.secret, *(f"Bearer {token}" for token in self.access_tokens)):
            return self.error(401)
        body = request.json()
        try:
            document = _document(body["query"])
        except GraphQLError as error:
            return _rejection(400, failure(error.message, "GRAPHQL_VALIDATION_FAILED"))
        is_doubled = LinearFault.CREATE_TWICE in self.faults and self.kind(request) is Kind.CREATE
        for _ in range(1 + is_doubled):
            result = execute_sync(
                schema(), document, self.workspace.root(), variable_values=body.get("variables")
            )
        is_conflict = any("conflict" in error.message for error in result.errors or ())
        return json_response(
            result.formatted, 400 if is_conflict and LinearFault.CONFLICT_AS_400 in self.faults else 200
        )

    def pretend(self, request: Request) -> Response:
        before = self.workspace.issues
        self.workspace.issues = {id: dict(issue) for id, issue in before.items()}
        try:
            return self.serve(request)
        finally:
            self.workspace.issues = before

    def lookalike(self, request: Request) -> Request:
        body = super().lookalike(request).json()
        body["variables"]["input"]["id"] = str(uuid.uuid4())
        return replace(request, body=json.dumps(body).encode())

    def error(self, status: int, text: str = "", retry_after: int | None = None) -> Response:
        if status == 429:
            reset = {"X-RateLimit-Requests-Reset": str(int((time.time() + (retry_after or 0)) * 1000))}
            return replace(_rejection(400, failure("Rate limit exceeded", "RATELIMITED")), headers=reset)
        code = "AUTHENTICATION_ERROR" if status == 401 else "INTERNAL_SERVER_ERROR"
        return _rejection(status, failure(text or "The request failed", code))


def _rejection(status: int, error: GraphQLError) -> Response:
    return json_response({"errors": [error.formatted]}, status)
