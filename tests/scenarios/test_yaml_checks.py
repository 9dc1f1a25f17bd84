import json
import subprocess
import sys

import jsonschema
import pytest
import yaml

from canarium.errors import ConfigError
from canarium.testing import Harness
from tests.support.programs import ROOT
from tests.support.trackers import EXAMPLE, SCENARIO, example, save, yaml_canary

TOOL = '[tools.tracker]\ntype = "http"\nurl = "http://127.0.0.1:9/"\n'
SCHEMA = ROOT / "schemas" / "scenarios.schema.json"
READ = {"tool": "tracker", "get": "/issues"}


def problems(canary):
    with pytest.raises(ConfigError) as raised, canary.assembly() as assembly:
        assembly.check()
    return raised.value.problems


def from_text(folder, text):
    (folder / "scenarios.yaml").write_text(text, newline="")
    return Harness(folder, SCENARIO, TOOL, scenario_files=["scenarios.yaml"])


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("within: 30s", "witin: 30s", "verify.witin: unknown key. Did you mean 'within'?"),
        (
            "get: /issues/${id}",
            "get: /issues/${idd}",
            "verify.get: unknown variable 'idd'. Did you mean 'id'?",
        ),
        ("get: /issues/${id}", "get: /issues/${id", "verify.get: a ${ is never closed"),
        (
            'query: {q: "${tag}"}',
            'query: {q: "${id}"}',
            "find.query.q: unknown variable 'id'. The exercise's",
        ),
        ('where: {title: "${tag}"}', "where: {title: Canary}", "find.where: this must use ${tag}"),
        ('where: {title: "${tag}"}', 'where: {title: "$${tag}"}', "find.where: this must use ${tag}"),
        ("each: issues", "each: issues[", "find.each: this is not valid JMESPath"),
        ("each: issues", "each: rows(issues)", "find.each: JMESPath has no function rows()"),
        ("post: /issues", "post: https://example.org/issues", "exercise.post: write a path"),
        ("delete: /issues/${id}", "delete: /issues/#${id}", "cleanup.delete: nothing after #"),
        ("within: 30s", "within: soon", "verify.within: write a duration"),
        ("action: tracker.issue.create", "action: Create", "exercise.action: an ID is lower-case"),
    ],
)
def test_a_mistake_is_refused_with_its_line(tmp_path, right, wrong, message):
    text = EXAMPLE.read_text()
    line = text[: text.index(right)].count("\n") + 1
    (problem,) = problems(from_text(tmp_path, text.replace(right, wrong, 1)))
    assert problem.startswith(f"{tmp_path}/scenarios.yaml:{line}: scenarios.{SCENARIO}.{message}")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"verify": None}, "verify: a scenario that writes needs this"),
        ({"find": None}, "find: a scenario that writes needs this"),
        ({"cleanup": None}, "cleanup: a scenario that writes needs this"),
        ({"exercise": {"json": {"title": "x"}}}, "exercise: put ${tag}"),
        ({"verify": {"expect": {"id": "${id}"}}}, "verify: `expect` must use ${tag}"),
        ({"verify": {"get": None, "delete": "/issues/${id}"}}, "verify must not write"),
        ({"verify": {"post": "/issues"}}, "a step has exactly one of"),
        ({"verify": {"tool": None}}, "verify.tool: this key is required"),
        ({"verify": {"with": {}}}, "a `get` step does not take this key"),
        ({"verify": {"headers": {"Host": "example.org"}}}, "cannot send a header of this name"),
        (
            {"verify": [READ, READ | {"expect": {"a": "${tag} ${nope}"}}]},
            "verify[1].expect.a: unknown variable",
        ),
        ({"exercise": {"within": 5}}, "this key belongs in verify"),
        ({"exercise": {"capture": {"tag": "id", "id": "id"}}}, "not tag or cursor"),
        ({"exercise": {"form": {"a": 1}}}, "a request has one body"),
        ({"find": {"where": None}}, "find.where: this key is required"),
        ({"find": [READ]}, "add `each`"),
        ({"find": {"status": [200, 401]}}, "401 says nothing"),
        ({"find": {"query": {"after": "x${cursor}"}}}, "must be a whole value"),
        ({"cleanup": {"delete": "/issues"}}, "this could remove anything"),
        ({"cleanup": [{"run": ["sh", "-c", "rm ${id}"]}]}, "would run as code"),
        ({"cleanup": [{"run": ["${id}"]}]}, "cannot choose the program"),
        ({"absent": READ}, "say what absence looks like"),
        ({"absent": READ | {"status": 500}}, "500 says nothing"),
        ({"actions": ["tracker.issue.close"]}, "no step performs this action"),
        ({"read_only": True}, "a read_only scenario has nothing to remove"),
        *(
            ({"read_only": True, "exercise": {"post": None, verb: "/x"}}, f"so it cannot use {verb}")
            for verb in ("put", "patch", "delete")
        ),
    ],
)
def test_an_unsafe_scenario_is_refused(tmp_path, changes, message):
    assert message in "\n".join(problems(yaml_canary(tmp_path, TOOL, example(**changes))))


def test_the_command_exits_2_with_every_problem_and_no_traceback(tmp_path):
    done = yaml_canary(tmp_path, TOOL, example(verify=None, cleanup=None)).command("check")
    assert done.returncode == 2
    assert [line.split(": ")[0] for line in done.stderr.splitlines()] == [f"{tmp_path}/scenarios.yaml:3"] * 2


def test_a_missing_tool_and_an_unset_variable_are_named(tmp_path):
    assert (
        "needs the tool 'other'"
        in problems(yaml_canary(tmp_path, TOOL, example(verify={"tool": "other"})))[0]
    )
    scenario = example(verify={"headers": {"X-Key": "${env:CANARIUM_TEST_UNSET}"}})
    assert (
        "verify.headers.X-Key: ${env:CANARIUM_TEST_UNSET} is unset"
        in problems(yaml_canary(tmp_path, TOOL, scenario))[0]
    )


def test_a_file_saved_on_windows_is_the_same_scenario_and_an_edit_is_not(tmp_path):
    def revision(text):
        with from_text(tmp_path, text).assembly() as assembly:
            return assembly.catalog.scenarios[SCENARIO].revision

    text = EXAMPLE.read_text()
    assert (
        revision("\ufeff" + text.replace("\n", "\r\n"))
        == revision(text)
        != revision(text.replace("30s", "9s"))
    )


def test_a_duplicate_id_names_its_owner(tmp_path):
    canary = yaml_canary(tmp_path, TOOL)
    (tmp_path / "more.yaml").write_text(EXAMPLE.read_text())
    canary.configure(scenario_files=["scenarios.yaml", "more.yaml", "./more.yaml"])
    (problem,) = problems(canary)
    assert f"already belongs to {tmp_path}/scenarios.yaml" in problem

    canary.configure(scenario_files=["scenarios.yaml"])
    save(tmp_path, example(), **{"calendar.round.trip": example()})
    assert "already belongs to canarium.providers.caldav" in problems(canary)[0]


def test_a_declaration_can_name_anyones_action_and_gives_way_to_an_implementation(tmp_path):
    canary = yaml_canary(tmp_path, TOOL)
    actions = ("x.y", "tracker.issue.create", "calendar.event.read")
    declarations = {"a.b": {"actions": list(actions)}, "calendar.round.trip": {"actions": [actions[-1]]}}
    save(tmp_path, example(), **declarations)
    with canary.assembly() as assembly:
        assert (assembly.plan("a.b").action_ids, assembly.plan("a.b").scenario) == (actions, None)
        assert len(assembly.catalog.declared["calendar.round.trip"]) > 1


def test_a_step_declares_its_action_unless_someone_has_and_agents_see_no_step(tmp_path):
    canary = yaml_canary(tmp_path, TOOL, example(verify={"action": "calendar.event.read"}))
    with canary.assembly() as assembly:
        catalog = assembly.catalog
    assert catalog.declared[SCENARIO] == ("tracker.issue.create", "calendar.event.read")
    assert [catalog.specs[name].owner for name in catalog.declared[SCENARIO]] == ["scenarios.yaml", "caldav"]
    steps = [catalog.descriptors[name] for name in catalog.scenarios[SCENARIO].descriptor_ids()]
    assert [(step.access, step.tool_name) for step in steps] == [
        (a, None)
        for a in ("write", "read", "read", "write", "read")  # The last is the preview of the delete.
    ]


def test_only_what_is_used_is_imported(tmp_path):
    def imported():
        code = "import sys, canarium.runner.assembly as a; a.Assembly.load().check(); print(*sys.modules)"
        return set(subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).split())

    canary = yaml_canary(tmp_path, TOOL)
    assert imported() & {"yaml", "mcp", "authlib", "httpx"} == {"yaml"}
    canary.configure(scenario_files=[], scenario_ids=[])
    assert not imported() & {"yaml", "jmespath", "canarium.scenario_files"}


def test_the_published_schema_is_the_generated_one():
    generated = subprocess.check_output([sys.executable, "-m", "canarium.scenario_files.schema"], text=True)
    assert SCHEMA.read_text() == generated


def test_the_schema_accepts_the_examples_and_refuses_an_unknown_key():
    validator = jsonschema.Draft202012Validator(json.loads(SCHEMA.read_text()))
    files = list(ROOT.glob("examples/*/scenarios.yaml"))
    assert len(files) >= 5
    for file in files:
        validator.validate(yaml.safe_load(file.read_text()))
    assert not validator.is_valid(yaml.safe_load(EXAMPLE.read_text().replace("within:", "witin:")))
