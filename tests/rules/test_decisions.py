from datetime import UTC, datetime

import pytest

from canarium import ActionTestError, Rules


def case(args="{}", more=""):
    return f"schema_version: 1\ncases: [{{name: c, tool: t, expect: allow, args: {args}, {more}}}]"


def ground(text):
    return f"tools: {{t: {{args: {{id: {{ground: {text}}}}}}}}}"


@pytest.mark.parametrize(
    ("condition", "cell", "passes"),
    [
        ("value: 1", '"1"', True),
        ("value: 1", "1.0", False),
        ("value: 1, type: decimal", '" 1.00 "', True),
        ("op: ne, value: 1, type: decimal", "abc", False),
        ("op: ne, value: 1, type: decimal", "null", False),
        ("value: Zoë", "Zoë", True),
        ("value: Zoë", "zoë", False),
        ("value: true", '"true"', False),
        ("value: true", "yes", True),
        ("value: true", '"yes"', False),
        ("value: off", "false", True),
        ("value: off", "NO", False),
        ("op: in, value: on", "true", True),
        ("value: 12:30", '"12:30"', True),
        ("value: null", "null", True),
        ("value: None", "null", False),
        ("op: ne, value: null", "null", False),
        ("op: ne, value: null", "0", True),
        ("op: ne, value: false", '"OFF"', False),
        ("op: ne, value: yes", "1", False),
        ("op: ne, value: '1'", "true", False),
        ("op: ne, value: true", "2", True),
        ("op: ne, value: 0", '"0.0"', True),
        ("op: gt, value: 0", "true", False),
        ("op: gt, value: 0", '"1e101"', False),
        ("op: gt, value: 0.1", '"0.10000000000000000000000000000000001"', True),
        ("op: contains, value: 1", "[12, 1]", True),
        ("op: contains, value: ''", "abc", False),
        ("op: in, value: 'a, b'", "b", True),
        ("op: in, value: 'None, b'", "null", False),
        ("op: empty", "0", False),
        ("op: set", '""', False),
        ("op: lt, now: -30d", "2001-01-01", True),
        ("op: lt, now: -30d", "1000000000001", True),
        ("op: gt, now: 1 w", "2999-01-01T00:00:00+02:00", True),
        ("op: ne, now: 0", "soon", False),
        ("op: lt, now: 99999999999999d", "0", False),
    ],
)
def test_a_column_condition(run, condition, cell, passes):
    rules = ground(f"{{source: s, retry: {{on_error: allow}}, must_match: {{column: c, {condition}}}}}")
    report = run(rules, case(more=f"fixtures: {{s: {{default: {{c: {cell}}}}}}}"))
    assert report.results[0].actual == ("allow" if passes else "block")


@pytest.mark.parametrize(
    ("keys", "argument", "found"),
    [
        ("1_000: {}", "1000", True),
        ("1_000: {}", '"1_000"', True),
        ("true: {}, 1: null", '"true"', True),
        ("true: {}, 1: null", "1", False),
        ("yes: {}", "true", True),
        ("true: {}", "yes", True),
        ("NO: {}", "off", False),
        ("0123: {}", "83", False),
        ("~: {}", "null", True),
        ("2020-01-01T00:00:00Z: {}", '"2020-01-01T00:00:00Z"', True),
        ('1.10: {}, "1.10": null', '"1.10"', False),
    ],
)
def test_fixture_keys_match_by_text_and_by_spelling(run, keys, argument, found):
    cases = case(f"{{id: {argument}}}", f"fixtures: {{s: {{by_value: {{{keys}}}}}}}")
    assert run(ground("{source: s}"), cases).successful is found


@pytest.mark.parametrize(
    ("template", "preview"),
    [
        ("{n:.2f} {m[_k][0]!r} {{x}}", "5.00 'é' {x}"),
        ("{n:>{n}}", "    5"),
        *[(raw, raw) for raw in ("{no}", "{0}", "{", "{n._x}", "{n:>10001}", "{n:>{big}}", "{big:c}")],
        ("", None),
    ],
)
def test_a_preview_is_filled_or_left_raw(run, template, preview):
    rules = f"tools: {{t: {{write: {{preview: '{template}'}}}}}}"
    assert run(rules, case("{n: 5, big: 55296, m: {_k: [é]}}")).results[0].preview == preview


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (ground("null"), "ground: write a mapping"),
        (ground("{}"), "add `checks`"),
        (ground("{checks: []}"), "cannot be empty"),
        (ground("{checks: [{source: s}], query: q}"), "move query"),
        (ground("{source: s, on_fail: hold}"), "on_fail: unknown key"),
        (ground("{source: ' '}"), "cannot be blank"),
        (ground("{source: s, retry: {attempts: true}}"), "whole number"),
        (ground("{source: s, retry: {attempts: 11}}"), "less than or equal to 10"),
        (ground("{source: s, must_match: {rows: eq, value: yes}}"), "whole number"),
        (ground("{source: s, must_match: {column: c, op: set, value: null}}"), "remove value"),
        (ground("{source: s, must_match: {column: c, op: in, now: 0}}"), "`now` takes only"),
        (ground("{source: s, must_match: {column: c, now: 5}}"), "offset"),
        (ground("{source: s, must_match: {column: c, value: .nan}}"), "finite"),
        (ground("{source: s, must_match: {column: c, value: x, type: decimal}}"), "is a number"),
        ("tools: {t: {args: {amount: {policy: amont > 0}}}}", "Did you mean 'amount'"),
        ("tools: {t: {args: {amount: {}}}}", "add a `policy`"),
        ("schema_version: true", "whole number"),
    ],
)
def test_an_invalid_rule_is_explained(run, rules, message):
    with pytest.raises(ActionTestError, match=message):
        run(rules, case())


def test_aliases_cannot_multiply_conditions_without_bound(run):
    anchors = f"sources: {{c: &c {{}}, k: &k {{source: s, match: [{'*c, ' * 2000}]}}}}\n"
    with pytest.raises(ActionTestError, match="more than 100,000 arguments, checks and conditions"):
        run(anchors + ground(f"{{checks: [{'*k, ' * 2000}]}}"), case())


def test_the_problems_of_both_files_come_together(run):
    rules = "tools:\n  t:\n    args:\n      a: {policy: b > 0}\n      c: {polcy: c > 0}\n"
    cases = (
        "schema_version: 1\ncases:\n- {name: x, tool: t, expect: alow}\n- {name: ' x', tool: t, expect: hold}"
    )
    with pytest.raises(ActionTestError) as refusal:
        run(rules, cases)
    places = [problem.split(": ")[0].rpartition("/")[2] for problem in refusal.value.problems]
    assert places == ["rules.yaml:4", "rules.yaml:5", "cases.yaml:3", "cases.yaml:4"]


def test_an_undeclared_source_blocks_whatever_the_check_says(run):
    rules = ground("{checks: [{source: s, on_fail: hold, retry: {on_error: allow}}]}")
    [result] = run(rules, case(), live_sources=True).results
    assert (result.actual, result.source_health[0]["status"]) == ("block", "failed")


def test_an_unset_variable_matters_only_to_a_case_that_needs_the_source_live(run, monkeypatch):
    monkeypatch.delenv("NOT_SET", raising=False)
    rules = "sources: {s: {adapter: sqlite, path: '${env:NOT_SET}'}}\n" + ground("{source: s}")
    assert run(rules, case(more="fixtures: {s: {default: {}}}"), live_sources=True).successful
    with pytest.raises(ActionTestError, match=r":1: sources\.s\.path: set the environment variable NOT_SET"):
        run(rules, case(), live_sources=True)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("null", "settings here"),
        ("{adapter: postgress}", "Did you mean 'postgres'"),
        ("{adapter: postgres, host: h}", "dbname: this key is required"),
        ("{adapter: postgres, host: h, dbname: d, require_read_only: no}", "always read-only"),
        ("{adapter: mysql, host: h, database: d, user: u, query_timeout: 301}", "query_timeout"),
        ("{adapter: http, base_url: 'file:///x'}", "full address"),
        ("{adapter: mcp, endpoint: 'http://h'}", "tool: this key is required"),
    ],
)
def test_source_settings_are_checked_only_for_live_runs(run, settings, message):
    rules = f"sources: {{s: {settings}}}\ntools: {{t: {{}}}}"
    assert run(rules, case()).successful
    with pytest.raises(ActionTestError, match=message):
        run(rules, case(), live_sources=True)


@pytest.fixture
def refunds(tmp_path):
    (tmp_path / "r.yaml").write_text(
        "tools: {refund: {args: {amount: {policy: amount <= 200}},\n"
        "  write: {preview: 'Refund {amount:.2f} to {card[number]:>4}', report_args: [amount]}}}"
    )
    return Rules(tmp_path / "r.yaml")


def test_a_decision_shows_arguments_only_in_the_approvers_preview(refunds):
    decision = refunds.decide("refund", {"amount": 987, "card": {"number": "4242"}}, now=datetime.now(UTC))
    assert decision.outcome == "hold"
    assert decision.preview == "Refund 987.00 to 4242"
    assert decision.report_preview == "Refund 987.00 to [redacted]"
    assert decision.model_preview == "Refund [redacted] to [redacted]"
    assert "987" not in str(decision.reasons) and "4242" not in repr(decision)


def test_a_tool_without_a_rule_is_blocked_unless_passed_through(refunds):
    assert "refund" in refunds and "other" not in refunds
    assert refunds.decide("other", {}).outcome == "block"
    assert refunds.decide("other", {}, pass_through=True).outcome == "allow"
    assert refunds.decide("refund", {"amount": 10**5000}, pass_through=True).outcome == "hold"
