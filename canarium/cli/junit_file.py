"""The file that `canarium run --junit` writes."""

from collections.abc import Sequence
from pathlib import Path

from canarium.cli.tables import remark
from canarium.errors import ConfigError
from canarium.evidence.runs import RunRecord
from canarium.junit import JUnitCase, junit_xml
from canarium.runner.plans import Plan


def write_junit(path: Path, plans: Sequence[Plan], records: Sequence[RunRecord | None]) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(junit_xml("canarium", list(map(_case, plans, records))))
    except OSError as error:
        raise ConfigError(f"--junit {path}: {error.strerror}. Choose another path.") from None


def _case(plan: Plan, run: RunRecord | None) -> JUnitCase:
    name, suite = plan.scenario_id, f"canarium.{plan.profile}"
    if run is None or run.outcome is None:
        return JUnitCase(name, suite, "error", "This command reached no verdict on the scenario.")
    return JUnitCase(
        name,
        suite,
        "passed" if run.outcome == "passed" else "failure" if run.outcome.is_failure else "skipped",
        message=": ".join(filter(None, [run.outcome, remark(run)])),
        details="\n".join(filter(None, [run.hint, f"Run: {run.run_id}"])),
        seconds=sum(run.phase_seconds.values()),
    )
