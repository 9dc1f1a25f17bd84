"""A scenario's status as a small picture, for a wiki or a wall."""

from fastapi import HTTPException, Response

from canarium.api.dashboard.visit import Visit
from canarium.api.pages import render
from canarium.api.states import entry_state, severity


def badge(visit: Visit, scenario_id: str, profile: str | None) -> Response:
    """Without a profile, it tells of the worst target."""
    if not (entries := visit.canaries(scenario_id).on(profile)):
        raise HTTPException(404, "The scenario is not selected on that profile.")
    name = f"{scenario_id} on {profile}" if profile else scenario_id
    picture = render("badge.svg", name=name, state=entry_state(min(entries, key=severity)))
    # A browser sends the session's cookie from any page of the same site, so such a page may show it.
    return Response(
        picture, media_type="image/svg+xml", headers={"Cross-Origin-Resource-Policy": "same-site"}
    )
