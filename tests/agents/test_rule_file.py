"""The rule file as an agent meets it: the manual's refund, on a server that only records."""

import os
import sqlite3
import sys
from contextlib import closing

import pytest
from mcp import StdioServerParameters

from canarium import Rules, run_action_tests
from canarium.errors import ConfigError
from tests.support.agents import connected, without_plugin
from tests.support.desk import HELLO
from tests.support.mapped import RECORDING_SHELL, enable, recorded

RULES = """
sources:
  billing: {adapter: sqlite, path: billing.db}
tools:
  refund_order:
    args:
      order_id:
        ground:
          checks:
            - source: billing
              query: SELECT customer_id FROM orders WHERE id = :value AND currency = :currency
              match: [{column: customer_id, ctx: customer_id}]
      currency: {bind: true}
      amount:
        policy: [amount > 0, amount <= 200]
"""
REFUND = {"order_id": "o-1", "currency": "EUR", "amount": 75}


@pytest.fixture
def shop(tmp_path, homeserver):
    with closing(sqlite3.connect(tmp_path / "billing.db")) as billing:
        billing.execute("CREATE TABLE orders AS SELECT 'o-1' AS id, 'c-1' AS customer_id, 'EUR' AS currency")
    (tmp_path / "rules.yaml").write_text(RULES)
    desk = without_plugin(tmp_path, homeserver.tool_table())
    enable(
        desk, "shop", command=RECORDING_SHELL, calls={"ticket": {"access": "write", "name": "refund_order"}}
    )
    desk.set("guard", rule_file="rules.yaml")
    return desk


def serving(desk, *options):
    arguments = ["-m", "canarium", "mcp", "--workspace", "office", "--config", str(desk.path), *options]
    return connected(StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ)))


def test_the_context_comes_from_the_host_or_else_the_workspace_and_never_from_the_agent(shop):
    def refund(context, **claims):
        with shop.agent(context=context) as agent:
            return agent.call("refund_order", REFUND | claims).status

    assert refund({}, customer_id="c-1") == "denied"
    assert refund({"customer_id": "c-1"}) == "confirmed"
    shop.set("workspaces.office", context={"customer_id": "c-1"})
    assert (refund({}), refund({"customer_id": "c-2"})) == ("confirmed", "denied")
    with pytest.raises(ConfigError, match="sets the context's 'caller' itself"):
        refund({"caller": "canary"})


@pytest.mark.slow
def test_the_command_takes_a_context_and_outlasts_a_broken_scenario_file(shop):
    (shop.folder / "broken.yaml").write_text(
        "scenarios:\n  tracker.round.trip: {exercise: {action: tracker.make"
    )
    shop.configure(scenario_files=["broken.yaml", "missing.yaml"], scenario_ids=["tracker.round.trip"])
    shop.rule("tracker.*", "allow")
    with serving(shop, "--context", "customer_id=c-1") as (call, _):
        assert call("refund_order", **REFUND)["status"] == "confirmed"
        held = call("refund_order", **REFUND | {"amount": -5})
        assert "amount > 0 is not met" in " ".join(held["reasons"])
        assert shop.command("actions", "approve", held["id"]).returncode == 0
        assert call("action_outcome", id=held["id"])["status"] == "confirmed"
        shop.rule("mcp.shop.tikcet", "deny")
        assert call("refund_order", **REFUND)["error_class"] == "Misconfigured"
    assert [each["amount"] for each in recorded(shop)] == [75, -5]


@pytest.mark.slow
def test_a_held_call_is_made_only_with_the_context_that_it_was_held_with(shop, homeserver):
    with (
        shop.agent(context={"customer_id": "c-1"}) as first,
        shop.agent(context={"customer_id": "c-2"}) as other,
    ):
        held = first.call("matrix_send_message", HELLO)
        assert other.call("matrix_send_message", HELLO).id != held.id
        assert "when the agent asks" in shop.command("actions", "approve", held.id).stdout
        assert (other.outcome(held.id).status, homeserver.items()) == ("denied", [])
        assert first.outcome(held.id).status == "confirmed"


def test_a_held_call_cannot_store_the_secret_of_a_source(shop):
    headers = "{Authorization: Bearer cr3-t0ken-9, X-Tenant: acme-eu-1}"
    sources = f"""sources:
  crm: {{adapter: http, base_url: "http://127.0.0.1:9", headers: {headers}}}
  erp: {{adapter: postgres, host: localhost, dbname: erp, password: 3rp-passw0rd}}
  dev: {{adapter: postgres, host: localhost, dbname: dev, password: postgres}}"""
    (shop.folder / "rules.yaml").write_text(RULES.replace("sources:", sources))
    with shop.agent(context={"customer_id": "c-1"}) as agent:
        notes = ("cr3-t0ken-9", "3rp-passw0rd", "postgres acme-eu-1")
        calls = [agent.call("refund_order", REFUND | {"amount": 999, "note": note}) for note in notes]
    assert [call.status for call in calls] == ["denied", "denied", "awaiting_approval"]


def test_the_stores_password_is_one_of_the_configs_secrets(shop, monkeypatch):
    monkeypatch.setenv(
        "CANARIUM_DATABASE_URL", "postgresql://canarium:st0re%2Fpw-1@127.0.0.1:9/db?sslmode=verify-full"
    )
    with shop.assembly() as assembly:
        assert assembly.guard.gateway.contains_own_secret("the password is st0re/pw-1")
        assert not assembly.guard.gateway.contains_own_secret("canarium uses verify-full")


def test_a_rule_that_names_no_action_is_a_config_error(shop):
    with shop.agent() as agent:
        (shop.folder / "rules.yaml").write_text(RULES.replace("refund_order", "refund_ordr"))
        assert agent.call("refund_order", REFUND | {"amount": 1_000_000}).error_class == "Misconfigured"
    for load in (shop.agent, shop.assembly().check):
        with pytest.raises(ConfigError, match=r"rules.yaml:5: .*Did you mean 'refund_order'"):
            load()
    assert recorded(shop) == []


def test_each_policy_of_a_list_decides_and_is_covered_by_itself(shop):
    rules = Rules(shop.folder / "rules.yaml")
    decisions = [
        rules.decide("refund_order", REFUND | {"amount": n}, {"customer_id": "c-1"}) for n in (0, 1, 201)
    ]
    assert [decision.outcome for decision in decisions] == ["hold", "allow", "hold"]
    (shop.folder / "rules.yaml").write_text("tools: {t: {args: {n: {policy: [n > 0, n < 9]}}}}")
    cases = shop.folder / "cases.yaml"
    cases.write_text(
        "schema_version: 1\ncases:\n- {name: a, tool: t, args: {n: 1}, expect: allow}\n"
        "- {name: b, tool: t, args: {n: 9}, expect: hold}"
    )
    (gap,) = run_action_tests(shop.folder / "rules.yaml", cases).coverage.gaps
    assert (gap.name, gap.never) == ("t.args.n.policy[0]", ["failed"])


@pytest.mark.parametrize("policy", ["[]", "[n > 0, 5]", "[[n > 0]]", "[n > 0, m < 1]", "0 < n < 9"])
def test_a_muddled_list_of_policies_is_refused(tmp_path, policy):
    (tmp_path / "rules.yaml").write_text(f"tools: {{t: {{args: {{n: {{policy: {policy}}}}}}}}}")
    with pytest.raises(ConfigError, match=r"t\.args\.n\.policy"):
        Rules(tmp_path / "rules.yaml")
