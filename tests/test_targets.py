"""Several targets in one config."""

import json

import pytest
from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families

from canarium.cli import main
from canarium.errors import ConfigError
from canarium.fakes.faults import Fault, Kind
from tests.support.api import api_of
from tests.support.targets import SCENARIO, two_targets  # noqa: F401


@pytest.fixture
def canary(two_targets):  # noqa: F811
    return two_targets


def cli(canary, *arguments):
    return CliRunner().invoke(main, [*arguments, "--config", str(canary.path)])


def refusal(canary):
    with pytest.raises(ConfigError) as error, canary.assembly() as assembly:
        assembly.check()
    return str(error.value)


def writes(tracker):
    kinds = []
    tracker.on_request = lambda kind: kinds.append(kind) if kind is not Kind.READ else None
    return kinds


def test_each_target_reaches_only_its_own_service(canary):
    production, staging = writes(canary.production), writes(canary.staging)
    (run,) = canary.run_all("staging")
    assert (run.outcome, run.target_profile, list(run.tools)) == ("passed", "staging", ["tracker-staging"])
    assert (production, staging) == ([], [Kind.CREATE, Kind.DELETE])
    assert [run.target_profile for run in canary.run_all()] == ["production", "staging"]
    assert production == [Kind.CREATE, Kind.DELETE]


@pytest.mark.slow
def test_a_leftover_is_swept_on_the_target_that_made_it(canary):
    canary.staging.faults.add(Fault.IGNORE_DELETE)
    canary.configure(cleanup_timeout=0.5)
    canary.run_all("staging")
    assert len(canary.staging.issues) == 1
    canary.staging.faults.clear()
    canary.configure(cleanup_timeout=60)
    for command in ("leftovers", "sweep"):
        assert [cli(canary, command, "--profile", name).exit_code for name in ("production", "prod")] == [
            0,
            2,
        ]
    assert cli(canary, "leftovers", "--profile", "staging").exit_code == 1
    assert cli(canary, "sweep", "--profile", "staging").exit_code == 0
    assert (canary.staging.issues, canary.leftovers()) == ({}, [])


@pytest.mark.slow
def test_one_target_breaking_leaves_the_other_passing(canary):
    canary.run_all()
    canary.staging.faults.add(Fault.OUTAGE)
    first, second = (canary.run_all()[1] for _ in range(2))
    with api_of(canary) as api:
        report = api.get("/canaries/report").json()
        alone = api.get("/canaries/report?profile=production").json()
        metrics = text_string_to_metric_families(api.get("/metrics").text)
        assert api.get("/canaries/report?profile=stagin").json()["error"].endswith("Did you mean 'staging'?")
        assert api.get(f"/canaries/runs/{second.run_id}").json() == second.model_dump(mode="json")
        assert api.get("/canaries/runs/nothing").status_code == 404
        assert len(api.get(f"/canaries/scenarios/{SCENARIO}").json()["targets"]) == 2
        assert api.get("/canaries/incidents").json()["incidents"] == report["incidents"]

    statuses = {s["target_profile"]: s["status"] for s in report["scenarios"] if s["selected"]}
    assert statuses == {"production": "passing", "staging": "regressed"}
    assert (report["summary"]["healthy"], alone["summary"]["healthy"], alone["incidents"]) == (
        False,
        True,
        [],
    )
    (incident,) = report["incidents"]
    assert (incident["target_profile"], incident["failed_runs"], incident["muted"]) == ("staging", 2, False)
    assert incident["started_at"] == first.model_dump(mode="json")["completed_at"]

    values = {(s.name, *sorted(s.labels.values())): s.value for family in metrics for s in family.samples}
    assert values["canarium_runs_total", "failed", "staging", SCENARIO] == 2
    assert values["canarium_runs_total", "passed", "production", SCENARIO] == 3
    assert values["canarium_scenario_uptime_ratio", "24h", "staging", SCENARIO] == pytest.approx(1 / 3)
    assert values["canarium_scenario_latency_seconds", "7d", "95", "production", SCENARIO] > 0
    assert [values["canarium_incident_open", p, SCENARIO] for p in ("production", "staging")] == [0, 1]


@pytest.mark.slow
def test_the_commands_take_a_profile_and_show_explains(canary):
    canary.run_all()
    canary.staging.faults.add(Fault.REFUSE_WRITE)
    canary.configure(timeout=61, runbook="https://wiki.example.org/canaries")
    (failure,) = canary.run_all("staging")

    assert cli(canary, "report", "--profile", "production").exit_code == 0
    report = cli(canary, "report")
    lines = [line.split("\t") for line in report.stdout.splitlines() if line.startswith(f"{SCENARIO}\t")]
    assert [(line[1], line[3], line[4].split()[0]) for line in lines] == [
        ("passing", "production", "100%"),
        ("regressed", "staging", "50%"),
    ]
    assert (report.exit_code, "Failing since" in lines[1][2]) == (1, True)
    runs = json.loads(cli(canary, "runs", "--profile", "staging", "--outcome", "failed", "--json").stdout)
    assert [run["run_id"] for run in runs["runs"]] == [failure.run_id]

    for name in (failure.run_id, failure.run_id[:8].upper(), SCENARIO):
        shown = cli(canary, "show", name).stdout
        for expected in (
            "on staging",
            "AuthenticationFailed",
            "the scenario or its settings",
            "Runbook: https",
        ):
            assert expected in shown
    assert "staging" not in cli(canary, "show", SCENARIO, "--profile", "production").stdout
    unknown = cli(canary, "show", "tracker.roundtrip")
    assert (unknown.exit_code, f"Did you mean {SCENARIO!r}" in unknown.stderr) == (2, True)


@pytest.mark.slow
def test_a_mute_shows_on_the_incident_that_it_covers(canary):
    canary.run_all()
    for tracker in (canary.production, canary.staging):
        tracker.faults.add(Fault.OUTAGE)
    canary.run_all()
    assert cli(canary, "mute", "tracker.*", "--for", "2h", "--profile", "staging").exit_code == 0
    assert [(i.target_profile, i.muted) for i in canary.report().incidents] == [
        ("production", False),
        ("staging", True),
    ]
    canary.advance(hours=3)
    assert not any(incident.muted for incident in canary.report().incidents)


def test_the_nearest_table_wins_and_mappings_merge_by_entry(canary):
    staging = canary.document["canary"]["targets"]["staging"]
    staging |= {"timeout": 2, "alert_after": 2, "settle": 2, "vars": {"b": 2, "c": 2}}
    staging["scenarios"] = {SCENARIO: {"settle": 4}}
    own = {"alert_after": 3, "settle": 3, "vars": {"c": 3}}
    canary.configure(timeout=1, cleanup_timeout=1, vars={"a": 1, "b": 1}, scenarios={SCENARIO: own})
    with canary.assembly() as assembly:
        on = {profile: assembly.settings(SCENARIO, profile) for profile in assembly.targets}
    assert [(s.cleanup_timeout, s.timeout, s.alert_after, s.settle) for s in on.values()] == [
        (1, 1, 3, 3),
        (1, 2, 3, 4),
    ]
    assert [s.vars for s in on.values()] == [{"a": 1, "b": 1, "c": 3}, {"a": 1, "b": 2, "c": 3}]


def test_a_target_can_select_other_scenarios(canary):
    canary.document["canary"]["targets"]["staging"]["scenario_ids"] = ["security.file-secret-taint"]
    canary.configure()
    with canary.assembly() as assembly:
        assert [(plan.scenario_id, plan.profile) for plan in assembly.plans()] == [
            (SCENARIO, "production"),
            ("security.file-secret-taint", "staging"),
        ]
        with pytest.raises(ConfigError, match=r"canary\.targets\.staging\.scenario_ids: .* is not selected"):
            assembly.plans([SCENARIO], "staging")


def test_a_secret_among_one_targets_vars_is_needed_only_to_run_that_target(canary):
    canary.document["canary"]["targets"]["staging"]["vars"] = {"key": "${env:CANARIUM_UNSET}"}
    canary.configure()
    assert [run.outcome for run in canary.run_all("production")] == ["passed"]
    assert cli(canary, "check", "--profile", "production").stdout.endswith(f"on production: {SCENARIO}.\n")
    assert "canary.targets.staging.vars.key: the environment variable CANARIUM_UNSET" in refusal(canary)


def test_only_what_changes_a_run_changes_its_revision(canary):
    before = [run.config_revision for run in canary.run_all()]
    canary.document["canary"]["targets"]["staging"]["vars"] = {"project": "other"}
    canary.configure(alert_after=3, labels={"team": "payments"})
    assert [run.config_revision in before for run in canary.run_all()] == [True, False]


@pytest.mark.parametrize("in_target", [False, True])
def test_tool_replaces_the_one_tool_that_a_yaml_scenario_names(canary, in_target):
    canary.document["profiles"]["staging"]["tools"].append("tracker")
    table = {"tool": "tracker-staging"}
    canary.configure(targets={"staging": table if in_target else {"scenarios": {SCENARIO: table}}})
    production = writes(canary.production)
    (run,) = canary.run_all("staging")
    assert (run.outcome, list(run.tools), production) == ("passed", ["tracker-staging"], [])


def test_tool_is_refused_where_the_steps_name_several(canary):
    file = canary.folder / "scenarios.yaml"
    file.write_text(file.read_text().replace("tool: tracker\n", "tool: tracker-staging\n", 1))
    canary.configure(targets={}, scenarios={SCENARIO: {"tool": "tracker"}})
    assert "Say which to replace" in refusal(canary)


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        (
            {"stagin": {}},
            "canary.targets.stagin: there is no [profiles.\"stagin\"] table. Did you mean 'staging'",
        ),
        ({"staging": {}}, 'tools = {tracker = "tracker-staging"}'),
        (
            {"staging": {"tools": {"trackr": "tracker-staging"}}},
            "unknown tool 'trackr'. Did you mean 'tracker'",
        ),
        (
            {"staging": {"tools": {"tracker": "nothing"}}},
            "canary.targets.staging.tools: unknown tool 'nothing'",
        ),
        ({"staging": {"tools": ["tracker-staging"]}}, "canary.targets.staging.tools: write a table"),
        ({"staging": {"tool": "tracker-stagin"}}, "canary.targets.staging.tool: unknown tool"),
        ({"staging": {"alert_afer": 2}}, "Did you mean 'alert_after'"),
        ({"staging": {"enabled": False}}, "It belongs in [canary]"),
        ({"staging": {"scenario_ids": [], "alert_after": 0}}, "canary.targets.staging.alert_after"),
        ({"staging": {"labels": {"profile": "x"}}}, "give the label another name"),
        (
            {"staging": {"scenario_ids": ["tracker.roundtrip"]}},
            "canary.targets.staging.scenario_ids: unknown",
        ),
    ],
)
def test_a_mistake_in_a_target_is_named_where_it_was_written(canary, targets, message):
    canary.configure(targets=targets)
    assert message in refusal(canary)
