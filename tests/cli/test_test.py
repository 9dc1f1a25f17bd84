import json
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from canarium import run_action_tests
from canarium.cli import main
from tests.support.programs import ROOT

SUITE = ROOT / "tests" / "rules" / "conformance"
RULES = """
tools:
  refund:
    args:
      order: {ground: {checks: [{source: billing}]}}
      amount: {policy: amount <= 200}
  unused: {}
"""
CASES = """
schema_version: 1
cases:
- {name: small für Zoë, tool: refund, args: {amount: 5}, expect: allow, fixtures: &f {billing: {default: {}}}}
- {name: "<large> \\a", tool: refund, args: {amount: 500}, expect: allow, fixtures: *f}
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("actionrail.yaml").write_text(RULES, encoding="utf-8")
    Path("actionrail.cases.yaml").write_text(CASES, encoding="utf-8")


def canarium_test(*arguments):
    return CliRunner().invoke(main, ["test", *map(str, arguments)], catch_exceptions=False)


def test_text_lists_each_case_and_a_failure_exits_1():
    result = canarium_test()
    assert result.exit_code == 1
    assert result.stdout.startswith(
        "Canarium Action Tests\nRules: actionrail.yaml\nCases: actionrail.cases.yaml\n\n"
        "PASS  small für Zoë\n      refund: expected allow, got allow\n      ✓ ground order: "
    )
    assert "      refund: expected allow, got hold\n" in result.stdout
    assert result.stdout.endswith("(amount is 500)\n\n1 passed · 1 failed\n")


def test_all_passing_exits_0():
    assert canarium_test(SUITE / "actionrail.yaml", "--cases", SUITE / "actionrail.cases.yaml").exit_code == 0


def test_json_is_the_report():
    report = json.loads(canarium_test("--format", "json").stdout)
    assert report == run_action_tests().to_dict()
    assert list(report) == ["schema_version", "config", "cases", "summary", "results"]
    assert report["summary"] == {"total": 2, "passed": 1, "failed": 1}


def test_junit_is_well_formed_whatever_the_names():
    result = canarium_test("--format", "junit", "--coverage")
    suite = ElementTree.fromstring(result.stdout_bytes).find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), suite.get("errors")) == ("2", "1", "0")
    assert [case.get("name") for case in suite] == ["small für Zoë", "<large> \ufffd"]
    assert suite[1].find("failure").get("message") == "refund: expected allow, got hold"
    assert result.stderr.startswith("Coverage: 2 of 4")


def test_coverage_names_what_was_not_seen_both_ways():
    assert json.loads(canarium_test("--coverage", "--format", "json").stdout)["coverage"]["gaps"] == [
        {"kind": "check", "name": "refund.args.order.ground.checks[0]", "never": ["failed"]},
        {"kind": "tool", "name": "unused", "never": ["passed", "failed"]},
    ]
    assert "      tool unused: never passed or failed\n" in canarium_test("--coverage").stdout


@pytest.mark.parametrize("arguments", [["missing.yaml"], ["--cases", "."], ["--format", "xml"]])
def test_bad_usage_exits_2_with_nothing_on_stdout(arguments):
    result = canarium_test(*arguments)
    assert (result.exit_code, result.stdout) == (2, "") and result.stderr


def test_fixtures_need_no_heavy_library_and_no_utf_8_locale():
    command = [sys.executable, "-X", "importtime", "-m", "canarium", "test", SUITE / "actionrail.yaml"]
    command += ["--cases", SUITE / "actionrail.cases.yaml"]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    assert done.stdout.decode().endswith("210 passed · 0 failed\n") and "yaml" in imported
    assert not imported & {"httpx", "prefect", "rich", "sqlalchemy", "sqlite3", "psycopg", "pymysql", "mcp"}


@pytest.mark.parametrize("hazard", ["alias bomb", "oversized"])
def test_a_hazardous_file_is_refused_under_a_memory_cap(hazard):
    shutil.copytree(SUITE / "differs-invalid" / "alias-bomb", ".", dirs_exist_ok=True)
    if hazard == "oversized":
        os.truncate("actionrail.cases.yaml", 4 << 30)
    done = subprocess.run(
        [sys.executable, "-m", "canarium", "test"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9)),
    )
    assert done.returncode == 2 and len(done.stderr.splitlines()) == 1
