"""One request for a page, and the parts of the evidence that a page can read."""

from collections.abc import Collection, Mapping
from functools import cache, cached_property

from fastapi import Request, Response

from canarium.actions.capabilities import Capabilities
from canarium.api.canaries import no_such_scenario
from canarium.api.dashboard.prefect_ui import PrefectUi, prefect_ui
from canarium.api.pages import page
from canarium.evidence.leftovers import LeftoverRecord
from canarium.flows.states import flow_states
from canarium.reports.canaries import Canaries, read_canaries
from canarium.reports.capabilities import CapabilityResolver
from canarium.reports.leftovers import read_leftovers
from canarium.reports.report import Report, build_report
from canarium.reports.view import FlowStates, reading
from canarium.runner.assembly import Assembly

PROBE_PATIENCE_SECONDS = 0.5


class Visit:
    def __init__(self, assembly: Assembly, request: Request, refresh: int | None = None) -> None:
        self.assembly, self.request, self.refresh = assembly, request, refresh

    @cached_property
    def flow_states(self) -> FlowStates | None:
        """A Prefect that does not answer is waited for once, however many readers a page has."""
        if (read := flow_states(self.assembly.config)) is None:
            return None
        remembered, is_silent = cache(read), False

        def ask(flow_run_ids: Collection[str]) -> Mapping[str, str] | None:
            nonlocal is_silent
            states = None if is_silent else remembered(tuple(flow_run_ids))
            is_silent = states is None
            return states

        return ask

    def report(self) -> Report:
        return build_report(self.assembly, limit=1, steps=False, flow_states=self.flow_states)

    @cached_property
    def prefect(self) -> PrefectUi | None:
        return prefect_ui(self.assembly.config, self.request)

    def canaries(self, scenario_id: str | None = None) -> Canaries:
        """All of them, or one scenario on each of its targets."""
        with reading(self.assembly.store, self.flow_states) as (session, view):
            names = None if scenario_id is None else [scenario_id]
            canaries = read_canaries(self.assembly, session, view, names, steps=False)
        if scenario_id is not None and not canaries.entries:
            raise no_such_scenario(self.assembly, scenario_id)
        return canaries

    def leftovers(self, scenario_id: str | None = None, profile: str | None = None) -> list[LeftoverRecord]:
        with reading(self.assembly.store, self.flow_states) as (session, view):
            return read_leftovers(self.assembly, session, view, scenario_id, profile)

    def capabilities(self, resolver: CapabilityResolver) -> Capabilities:
        return resolver.resolve(self.flow_states, patience=PROBE_PATIENCE_SECONDS)

    def page(self, name: str, **values: object) -> Response:
        return page(
            self.request,
            name,
            now=self.assembly.store.now(),
            refresh=self.refresh,
            guarded=self.assembly.config.server.token is not None,
            several_targets=len(self.assembly.targets) > 1,
            prefect=self.prefect,
            **values,
        )
