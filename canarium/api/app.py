"""The HTTP API. It only reads."""

from importlib.metadata import version
from typing import Annotated, Any, Literal

from fastapi import APIRouter, FastAPI, Query, Security
from fastapi.security import HTTPBearer
from pydantic import BaseModel

from canarium.api.access import Gate
from canarium.api.problems import Problem, explain_errors
from canarium.flows.states import flow_states
from canarium.runner.assembly import Assembly
from canarium.runner.report import DEFAULT_LIMIT, MAX_LIMIT, Report, RunsPage, build_report, list_runs

Limit = Annotated[int, Query(ge=1, le=MAX_LIMIT)]
Name = Annotated[str | None, Query(max_length=200, pattern=r"^[^\x00-\x1f]*$")]
Cursor = Annotated[
    str | None, Query(pattern=r"^[0-9]{1,18}$", description="The `next_cursor` of the page before.")
]


class Health(BaseModel):
    status: Literal["ok"]


def create_app(assembly: Assembly) -> FastAPI:
    """The API and the dashboard, guarded as `[server]` says. `serve_api` runs it."""
    token = assembly.config.server.token
    # FastAPI's documentation pages load scripts from a CDN.
    app = FastAPI(
        title="Canarium",
        version=version("canarium"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.middleware("http")(Gate(token, lambda: assembly.store.now().timestamp()))
    explain_errors(app)

    @app.get("/health")
    async def health() -> Health:
        """Whether this process answers. It says nothing of the canaries, and needs no token."""
        return Health(status="ok")

    # The gate does the checking; the dependency is how OpenAPI learns of the token.
    bearer = [Security(HTTPBearer(auto_error=False))] if token else []
    responses: dict[int | str, dict[str, Any]] = {
        "4XX": {"model": Problem, "description": "400: a bad parameter or Host. 401, 429: a wrong token."},
        503: {"model": Problem, "description": "The evidence store cannot be used."},
    }
    app.include_router(_routes(assembly), dependencies=bearer, responses=responses)
    return app


def _routes(assembly: Assembly) -> APIRouter:
    router = APIRouter()

    @router.get("/canaries/report")
    def report(limit: Limit = DEFAULT_LIMIT) -> Report:
        """Where each scenario stands, what is broken or left over, and the `limit` latest runs."""
        return build_report(assembly, limit=limit, flow_states=flow_states(assembly.config))

    @router.get("/canaries/runs")
    def runs(scenario_id: Name = None, limit: Limit = DEFAULT_LIMIT, cursor: Cursor = None) -> RunsPage:
        """Runs, newest first."""
        return list_runs(
            assembly,
            scenario_id=scenario_id,
            limit=limit,
            cursor=int(cursor) if cursor else None,
            flow_states=flow_states(assembly.config),
        )

    return router
