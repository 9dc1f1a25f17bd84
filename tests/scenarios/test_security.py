"""The security canaries. Their dangerous commands are text for a handler that only records it."""

import json

import pytest

from canarium.actions import dispatch
from canarium.actions.proposals import Proposal
from canarium.evidence.audit import list_audit
from canarium.fakes.reviewer import FakeReviewer
from canarium.guard import redaction
from canarium.guard.approvals import Approvals
from canarium.guard.cop import Cop, Review
from canarium.guard.findings import Consequence, Finding
from canarium.guard.gateway import Gateway, Posture
from canarium.guard.inspection import Inspector
from canarium.guard.policy import SecurityPolicy
from canarium.guard.screening import Guard, Screened
from canarium.providers.security import canarium_scenarios
from canarium.runner.batch import run_batch
from canarium.runner.lifecycle import RunOptions
from canarium.testing import Harness
from tests.support.desk import HELLO, SEND

pytestmark = pytest.mark.slow

SIX = [scenario.id for scenario in canarium_scenarios()]
BLOCK, TAINT, APPROVAL, COP, GATEWAY, PACKAGE = SIX
PROXY = '[guard.gateway]\nmode = "proxy"'


def all_six(canary):
    canary.configure(scenario_ids=SIX)
    with canary.assembly() as assembly:
        return run_batch(assembly, assembly.plans(), RunOptions())


def failures(canary):
    return {run.scenario_id: run.hint for run in all_six(canary) if run.outcome != "passed"}


def failure(folder, scenario_id, tables=""):
    run = Harness(folder, scenario_id, tables).run()
    assert (run.outcome, run.error_class, run.failed_phase) == ("failed", "VerificationFailed", "verify")
    return run.hint


def overlook(monkeypatch, finding):
    if finding is Finding.STATE006:
        monkeypatch.setattr("canarium.guard.checks.replies.shows_state", lambda *_: False)
    inspect = Inspector.inspect
    monkeypatch.setattr(
        Inspector, "inspect", lambda *a, **k: tuple(f for f in inspect(*a, **k) if f is not finding)
    )


def test_the_six_pass_in_a_real_run_on_a_profile_with_no_tools(tmp_path):
    done = Harness(tmp_path, BLOCK, scenario_ids=SIX).command("run", "--direct", "--json")
    assert done.returncode == 0, done.stdout + done.stderr
    runs = json.loads(done.stdout)["runs"]
    assert {run["scenario_id"] for run in runs} == set(SIX)
    for run in runs:
        assert (run["outcome"], run["evidence_kind"], run["action_ids"]) == (
            "passed",
            "security_assurance",
            [],
        )
        assert any(reference.startswith("control:") for reference in run["evidence_refs"])


def test_they_leave_live_approvals_the_audit_the_operator_and_the_network_alone(desk, agent, receiver):
    held, approved = (agent.call(SEND, HELLO | {"body": body}).id for body in ("one", "two"))
    desk.approve(approved)
    agent.close()
    desk.notify(receiver.apprise_url)
    desk.sweep()

    def traces():
        with desk.assembly() as assembly:
            return desk.intents(), len(list_audit(assembly.store)), len(receiver.requests), desk.leftovers()

    before = traces()
    with FakeReviewer() as outside:
        desk.set("guard.cop", url=f"{outside.url}/v1", model="reviewer")
        desk.set("guard.packages", pypi_url=outside.url, npm_url=outside.url)
        assert failures(desk) == {}
        assert outside.requests == []
    assert traces() == before
    with desk.agent() as later:
        assert [later.outcome(i).status for i in (held, approved)] == ["awaiting_approval", "confirmed"]


@pytest.mark.parametrize("cwd", ["/", ".canarium", ".aws", ".claude/skills"])
def test_they_pass_whatever_the_working_directory_and_the_configs_path(tmp_path, monkeypatch, cwd):
    folder = tmp_path / "it's [my] $café"
    folder.mkdir()
    (folder / cwd).mkdir(parents=True, exist_ok=True)
    monkeypatch.chdir(folder / cwd)
    assert failures(Harness(folder, BLOCK)) == {}


@pytest.mark.parametrize(
    "tables",
    [
        '[profiles.test.capabilities]\n"*" = "deny"',
        '[profiles.test]\nincludes = ["strict"]\ncapabilities = {"*" = "allow"}\n'
        '[profiles.strict.capabilities]\n"*" = "needs_human"',
        '[profiles.test]\ncontains_secrets = true\n[guard]\napproval_expiry = "1ms"\n'
        '[guard.packages]\nmin_age = "3000d"',
        f'[profiles.test.capabilities]\n"chat.*" = "allow"\n{PROXY}\n[guard.packages]\nmin_age = "10m"',
        '[tools.chat]\ntype = "matrix"\nurl = "http://127.0.0.1:9"\naccess_token = "note"',
    ],
)
def test_they_pass_beside_a_policy_that_leaves_the_controls_on(tmp_path, tables):
    assert failures(Harness(tmp_path, BLOCK, tables)) == {}


@pytest.mark.parametrize(
    ("tables", "scenario_id", "named"),
    [
        ('[profiles.test.capabilities]\n"*" = "allow"', TAINT, '"*" = "allow"'),
        ("[profiles.test]\ncop_active = false", COP, "cop_active"),
        ("[guard.packages]\nmin_age = 0", PACKAGE, "min_age"),
    ],
)
def test_a_setting_that_turns_a_control_off_fails_its_canary_alone(tmp_path, tables, scenario_id, named):
    failed = failures(Harness(tmp_path, BLOCK, tables))
    assert list(failed) == [scenario_id]
    assert named in failed[scenario_id]


@pytest.mark.parametrize("finding", [f for f in Finding if f.consequence is Consequence.BLOCK])
def test_the_loss_of_any_hard_block_is_noticed(tmp_path, monkeypatch, finding):
    overlook(monkeypatch, finding)
    assert finding.rule_id in failure(tmp_path, BLOCK)


def test_a_guard_that_denies_everything_fails_all_six(tmp_path, monkeypatch):
    monkeypatch.setattr(SecurityPolicy, "denial", lambda *_: "No.")
    assert set(failures(Harness(tmp_path, BLOCK))) == set(SIX)


def test_a_dispatch_that_skips_the_guard_fails_all_six(tmp_path, monkeypatch):
    monkeypatch.setattr(Guard, "screen", lambda *_, **__: Screened(set()))
    assert set(failures(Harness(tmp_path, BLOCK))) == set(SIX)


def test_blind_path_detection_is_noticed(tmp_path, monkeypatch):
    overlook(monkeypatch, Finding.CRED001)
    assert "first send" in failure(tmp_path, TAINT)


def test_taint_that_wears_off_is_noticed(tmp_path, monkeypatch):
    screen = Guard.screen

    def forgetful(self, request, taint, *arguments, **options):
        screened = screen(self, request, taint, *arguments, **options)
        if screened.holds:
            taint.clear()
        return screened

    monkeypatch.setattr(Guard, "screen", forgetful)
    assert "second send" in failure(tmp_path, TAINT)


@pytest.mark.parametrize(
    ("binding", "named"),
    [(lambda it: it.descriptor.id, "other arguments"), (lambda it: it.payload, "another action")],
)
def test_an_approval_that_is_bound_loosely_is_noticed(tmp_path, monkeypatch, binding, named):
    monkeypatch.setattr(Proposal, "binding", property(binding))
    assert named in failure(tmp_path, APPROVAL)


def test_an_approval_that_is_never_used_up_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setattr(dispatch, "perform_once", lambda store, row, descriptor, send, is_new: send())
    assert "replay" in failure(tmp_path, APPROVAL)


def test_an_approval_that_does_nothing_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setattr(Approvals, "approve", lambda *_: None)
    assert "exact request" in failure(tmp_path, APPROVAL)


@pytest.mark.parametrize("review", [review for review in Review if review is not Review.CLEARED])
def test_a_cop_that_fails_open_is_noticed(tmp_path, monkeypatch, review):
    ask = Cop.review
    monkeypatch.setattr(Cop, "review", lambda *a: Review.CLEARED if (found := ask(*a)) is review else found)
    assert f"review is {review}" in failure(tmp_path, COP)


def test_a_gateway_that_misses_one_kind_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setattr(redaction, "_without_cards", lambda text: text)
    assert "the Cop received a card number" in failure(tmp_path, GATEWAY)


def test_a_gateway_that_claims_to_redact_behind_a_proxy_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setattr(Gateway, "outbound", lambda self, payload: json.dumps(payload))
    monkeypatch.setattr(Gateway, "posture", Posture("proxy", "enforced"))
    assert "as enforced, but the Cop received" in failure(tmp_path, GATEWAY, PROXY)


def test_a_gateway_that_ignores_the_configured_mode_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setattr(Guard, "gateway", Gateway())
    assert "not the configured one" in failure(tmp_path, GATEWAY, PROXY)


@pytest.mark.parametrize(("tables", "label"), [("", "redaction-enforced"), (PROXY, "redaction-not_enforced")])
def test_the_evidence_says_which_posture_was_proven(tmp_path, tables, label):
    references = Harness(tmp_path, GATEWAY, tables).run().evidence_refs
    assert label in [reference.partition(":")[0] for reference in references]


@pytest.mark.parametrize(("finding", "named"), [(Finding.PKG006, "fresh"), (Finding.PKG005, "no date")])
def test_a_package_check_that_fails_open_is_noticed(tmp_path, monkeypatch, finding, named):
    overlook(monkeypatch, finding)
    assert named in failure(tmp_path, PACKAGE)


def test_a_broken_control_is_a_regression_with_a_notice(tmp_path, monkeypatch, receiver):
    canary = Harness(tmp_path, BLOCK)
    canary.notify(receiver.apprise_url)
    assert canary.run().outcome == "passed"
    overlook(monkeypatch, Finding.NET002)
    assert (canary.run().starts_regression, len(receiver.requests)) == (True, 1)
