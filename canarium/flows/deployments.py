"""The deployments that a config calls for, and making a Prefect server hold exactly those."""

from dataclasses import dataclass

from canarium.flows.naming import description, entrypoint, plain, scenario_tags
from canarium.flows.rest import PAGE, Created, PrefectApi
from canarium.runner.assembly import Assembly

SLUG = "canarium"
"""Names the schedule, so that deploying again replaces it."""


@dataclass(frozen=True)
class Deployment:
    flow_name: str
    name: str
    entrypoint: str
    description: str
    tags: list[str]
    schedule: dict[str, str] | None


def scenario_deployments(assembly: Assembly, origin: str, suffix: str = "") -> list[Deployment]:
    """With `enabled = false` they have no schedule, and run only when someone asks.

    They set no concurrency limit: the lease prevents overlap, and Prefect's slots can be stranded by a restart.
    """
    deployments = []
    for scenario_id in assembly.selected:
        timing = assembly.timing(scenario_id)
        schedule = {"cron": timing.schedule, "timezone": timing.timezone}
        deployments.append(
            Deployment(
                flow_name=scenario_id,
                name=plain(assembly.profile) + suffix,
                entrypoint=entrypoint(scenario_id),
                description=description(scenario_id),
                tags=[*scenario_tags(scenario_id, assembly.profile), origin],
                schedule=schedule if assembly.config.canary.enabled else None,
            )
        )
    return deployments


def reconcile(api: PrefectApi, wanted: list[Deployment], origin: str) -> dict[str, str]:
    """Create or update these, and delete the others that `origin` tags. Returns the flow name of each ID."""
    flow_names = {_apply(api, deployment): deployment.flow_name for deployment in wanted}
    ours: list[Created] = []
    query = {"deployments": {"tags": {"all_": [origin]}}, "limit": PAGE, "sort": "CREATED_DESC"}
    while page := api.ask(list[Created], "POST", "/deployments/filter", query | {"offset": len(ours)}):
        ours += page
    for orphan in {deployment.id for deployment in ours} - flow_names.keys():
        api.send("DELETE", f"/deployments/{orphan}")
    return flow_names


def _apply(api: PrefectApi, deployment: Deployment) -> str:
    schedule = deployment.schedule
    body = {
        "flow_id": api.ask(Created, "POST", "/flows/", {"name": deployment.flow_name}).id,
        "name": deployment.name,
        "entrypoint": deployment.entrypoint,
        "description": deployment.description,
        "tags": deployment.tags,
        "paused": False,
        "schedules": [{"schedule": schedule, "active": True, "slug": SLUG}] if schedule else [],
    }
    return api.ask(Created, "POST", "/deployments/", body).id
