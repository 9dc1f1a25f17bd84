"""The page about Canarium itself, which a browser gets for `/status`."""

from collections import defaultdict
from datetime import datetime

from fastapi import Response

from canarium.actions.capabilities import Capability, Snapshot, State
from canarium.api.dashboard.visit import Visit
from canarium.api.status import build_status
from canarium.reports.capabilities import CapabilityResolver

_WORST_FIRST = [State.UNAVAILABLE, State.DEGRADED, State.NOT_ESTABLISHED, State.DENIED_BY_POLICY, State.READY]


def system_page(visit: Visit, resolver: CapabilityResolver, started_at: datetime) -> Response:
    report = visit.report()
    capabilities = visit.capabilities(resolver)
    return visit.page(
        "system.html",
        report=report,
        status=build_status(visit.assembly, report, capabilities, started_at),
        paused=[entry for entry in report.scenarios if entry.paused],
        unselected=sorted({entry.id for entry in report.scenarios if not entry.selected}),
        workspaces=[(snapshot, _configured(snapshot)) for snapshot in capabilities.workspaces],
    )


def _configured(snapshot: Snapshot) -> list[tuple[State, str, list[Capability]]]:
    """Capabilities that stand alike for the same reason share a row. The worst come first."""
    rows: dict[tuple[State, str], list[Capability]] = defaultdict(list)
    for capability in snapshot.capabilities:
        if capability.status is not State.UNCONFIGURED:
            rows[capability.status, capability.reason].append(capability)
    return [(*key, rows[key]) for key in sorted(rows, key=lambda key: _WORST_FIRST.index(key[0]))]
