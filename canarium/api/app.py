"""The HTTP API. It only reads."""

from functools import partial
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, FastAPI, HTTPException, Request, Response, Security
from fastapi.security import HTTPBearer
from pydantic import BaseModel

from canarium.actions.capabilities import Capabilities, Snapshot
from canarium.api.access import Gate
from canarium.api.canaries import Limit, Name, canary_routes, current_report
from canarium.api.dashboard.routes import dashboard_routes
from canarium.api.dashboard.system import system_page
from canarium.api.dashboard.visit import Visit
from canarium.api.metrics import CONTENT_TYPE, render_metrics
from canarium.api.models import Health, Problem
from canarium.api.pages import wants_page
from canarium.api.problems import explain_errors
from canarium.api.status import RECENT_RUNS, ServiceStatus, build_status
from canarium.errors import did_you_mean
from canarium.evidence.intents import IntentRecord, list_intents
from canarium.flows.states import flow_states
from canarium.reports.capabilities import CapabilityResolver
from canarium.runner.assembly import Assembly


class Actions(BaseModel):
    workspace: str | None
    actions: list[IntentRecord]


def create_app(assembly: Assembly, gate: Gate) -> FastAPI:
    """The API and the dashboard. `serve_api` runs it."""
    # FastAPI's documentation pages load scripts from a CDN.
    app = FastAPI(
        title="Canarium",
        version=version("canarium"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.assembly = assembly
    app.middleware("http")(gate)
    explain_errors(app)

    @app.head("/health", include_in_schema=False)
    @app.get("/health")
    async def health() -> Health:
        """Whether this process answers. It says nothing of the canaries, and needs no token."""
        return Health(status="ok")

    # The gate does the checking; the dependency is how OpenAPI learns of the token.
    bearer = [Security(HTTPBearer(auto_error=False))] if gate.token else []
    responses: dict[int | str, dict[str, Any]] = {
        "4XX": {"model": Problem, "description": "A bad parameter, Host, token, workspace or ID."},
        503: {"model": Problem, "description": "The evidence store cannot be used."},
    }
    app.include_router(_routes(assembly), dependencies=bearer, responses=responses)
    return app


def _routes(assembly: Assembly) -> APIRouter:
    router, resolver, started_at = APIRouter(), CapabilityResolver(assembly), assembly.store.now()

    current = partial(current_report, assembly)
    router.include_router(canary_routes(assembly))
    router.include_router(dashboard_routes(resolver))

    @router.get("/capabilities")
    def capabilities(workspace: Name = None) -> Capabilities | Snapshot:
        """Every workspace's snapshot, or one workspace's alone. A snapshot grants nothing."""
        if workspace is None:
            return resolver.resolve(flow_states(assembly.config))
        if workspace not in assembly.config.workspaces:
            advice = did_you_mean(workspace, assembly.config.workspaces)
            raise HTTPException(404, f"There is no workspace {workspace!r}.{advice}")
        return resolver.resolve(flow_states(assembly.config), [workspace]).workspaces[0]

    @router.get("/actions")
    def actions(workspace: Name = None, limit: Limit = 100) -> Actions:
        """Held and transactional calls, latest change first, without their payloads."""
        return Actions(workspace=workspace, actions=list_intents(assembly.store, workspace, limit))

    @router.get("/status", response_model=ServiceStatus)
    def status(request: Request) -> ServiceStatus | Response:
        """The service, canaries, capabilities, Prefect, undelivered notices and the Cop's gateway."""
        if wants_page(request):
            return system_page(Visit(assembly, request), resolver, started_at)
        report = current(RECENT_RUNS)
        return build_status(assembly, report, resolver.resolve(flow_states(assembly.config)), started_at)

    @router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
    def metrics() -> Response:
        """Prometheus metrics."""
        return Response(render_metrics(current(steps=False)), media_type=CONTENT_TYPE)

    return router
