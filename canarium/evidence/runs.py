"""Recording verdicts and reading runs."""

from dataclasses import asdict
from datetime import datetime

from pydantic import BaseModel, ConfigDict, Field, computed_field
from sqlalchemy import bindparam
from sqlmodel import Session, insert, select, update

from canarium.errors import Crashed
from canarium.evidence.incidents import follow_incident
from canarium.evidence.scope import Names, of_scenarios, scope
from canarium.evidence.steps import Step
from canarium.evidence.store import owner_of
from canarium.evidence.tables import RunRow, StandingRow
from canarium.evidence.tallies import count_run
from canarium.evidence.verdicts import EvidenceKind, Outcome, Phase, Verdict, classify

_INSERT = insert(RunRow)
_UPDATE = update(RunRow).filter_by(id=bindparam("key"))


class RunRecord(BaseModel):
    """One run of one scenario. `outcome` is null while it is running."""

    model_config = ConfigDict(from_attributes=True, frozen=True)

    run_id: str
    scenario_id: str
    action_ids: list[str]
    evidence_kind: EvidenceKind
    target_profile: str
    code_revision: str
    config_revision: str
    started_at: datetime
    completed_at: datetime | None
    outcome: Outcome | None
    error_class: str | None
    failed_phase: Phase | None
    hint: str | None
    cleanup_error_class: str | None = Field(
        None, description="Why its cleanup failed, even if something else had failed first."
    )
    evidence_refs: list[str]
    phase_seconds: dict[str, float]
    is_establishment_failure: bool
    is_regression: bool
    starts_regression: bool
    is_recovery: bool
    prefect_flow_run_id: str | None
    steps: list[Step] = Field(default_factory=list, description="One for each call, in order.")
    tools: dict[str, str] = Field(default_factory=dict, description="Each with a digest of where it pointed.")

    @computed_field(description="The time spent in its phases.")  # type: ignore[prop-decorator]
    @property
    def seconds(self) -> float:
        return round(sum(self.phase_seconds.values()), 3)


def save_run(session: Session, run: RunRow) -> int:
    """Store the run as it stands and return its ID. A failed transaction leaves `run` itself untouched."""
    connection, values = session.connection(), run.model_dump(exclude={"id"}) | {"owner": owner_of(session)}
    if run.id is None:
        return int(connection.execute(_INSERT, values).inserted_primary_key[0])  # type: ignore[index]
    connection.execute(_UPDATE, {"key": run.id, **values})
    return run.id


def standings(session: Session, names: Names = None) -> list[StandingRow]:
    return list(session.exec(select(StandingRow).where(of_scenarios(session, StandingRow, names))))


def find_standing(session: Session, scenario_id: str, profile: str) -> StandingRow | None:
    return session.get(StandingRow, scope(session, scenario_id, profile))


def standing_of(session: Session, scenario_id: str, profile: str, now: datetime) -> StandingRow:
    """The row to update, created if this is the first that is heard of the pair. Hold the pair's lease."""
    standing = find_standing(session, scenario_id, profile)
    if standing is None:
        standing = StandingRow(scenario_id=scenario_id, target_profile=profile, watched_since=now)
        session.add(standing)
    return standing


def apply_verdict(run: RunRow, standing: StandingRow, verdict: Verdict, now: datetime) -> None:
    """Finish the run and advance the standing, in memory."""
    flags = classify(verdict.outcome, has_passed=standing.has_passed, regressed=bool(standing.regressed_at))
    run.sqlmodel_update(asdict(verdict) | asdict(flags) | {"completed_at": now, "phase": None})
    standing.latest_run_id = run.run_id
    standing.has_passed |= verdict.outcome is Outcome.PASSED
    standing.regressed_at = (standing.regressed_at or now) if flags.is_regression else None
    if verdict.outcome.is_evidence:
        standing.evidence_run_id, standing.evidence_at = run.run_id, now
    if verdict.outcome is Outcome.PASSED:
        standing.passes_in_a_row, standing.failures_in_a_row = standing.passes_in_a_row + 1, 0
        standing.last_passed_at = now
    elif verdict.outcome.is_failure:
        standing.passes_in_a_row, standing.failures_in_a_row = 0, standing.failures_in_a_row + 1


def record_verdict(session: Session, run: RunRow, verdict: Verdict, now: datetime) -> None:
    """Store the verdict and its classification. Call `alerts.raising.conclude`, which adds its notices."""
    standing = standing_of(session, run.scenario_id, run.target_profile, now)
    count_run(session, standing, verdict.outcome, sum(run.phase_seconds.values()), now)
    last_passed_at = standing.last_passed_at
    apply_verdict(run, standing, verdict, now)
    follow_incident(session, run, last_passed_at, now)


def crash_verdict(run: RunRow) -> Verdict:
    """For a run whose process died. A failure that it had already met stays the cause."""
    if run.error_class and run.failed_phase:
        return Verdict(Outcome.FAILED, run.error_class, Phase(run.failed_phase), run.hint)
    return Verdict(Outcome.FAILED, Crashed.__name__, Phase(run.phase or Phase.EXERCISE), Crashed.hint)
