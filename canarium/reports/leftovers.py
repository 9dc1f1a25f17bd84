"""The leftovers that a report shows."""

from sqlmodel import Session

from canarium.evidence.leftovers import LeftoverRecord, open_leftovers
from canarium.reports.view import View
from canarium.runner.assembly import Assembly
from canarium.runner.leftovers import describe


def read_leftovers(
    assembly: Assembly,
    session: Session,
    view: View,
    scenario_id: str | None = None,
    profile: str | None = None,
) -> list[LeftoverRecord]:
    """Oldest first. A run that is still going has yet to clean up, so its item is not among them."""
    found = open_leftovers(session, (scenario_id, profile))
    return describe(assembly, (left for left in found if left.run_id not in view.running))
