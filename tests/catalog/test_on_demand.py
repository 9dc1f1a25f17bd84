"""The providers that load only when used, and that give way to a user's own names."""

import json
import re
import tomllib

import pytest
from click.testing import CliRunner

from canarium import ActionSpec, hookimpl
from canarium.catalog.building import build_catalog
from canarium.catalog.gated import gated_specs
from canarium.catalog.on_demand import Dormant
from canarium.catalog.plugins import built_in_plugins
from canarium.cli import main
from canarium.cli.starters import starter_config, starters
from canarium.config.settings import ToolSettings
from canarium.errors import ConfigError
from canarium.fakes.tracker import FakeTracker
from canarium.providers.index import ON_DEMAND
from canarium.runner.assembly import Assembly
from canarium.testing import Fault, Harness
from tests.support.programs import ROOT
from tests.support.trackers import example

LOADED = build_catalog(built_in_plugins(), load_all=True)
JUPYTER = '[tools.lab]\ntype = "jupyter"\nurl = "http://127.0.0.1:1"\ntoken = "x"\n'


def with_file(folder, scenario_id, definition, tables=""):
    (folder / "mine.yaml").write_text(
        json.dumps({"schema_version": 1, "scenarios": {scenario_id: definition}})
    )
    return Harness(folder, scenario_id, tables, scenario_files=["mine.yaml"])


def test_what_is_known_of_a_dormant_scenario_is_true():
    dormant = build_catalog(built_in_plugins())
    assert issubclass(dormant.scenarios["notebook.round.trip"], Dormant)
    assert not any(issubclass(scenario, Dormant) for scenario in LOADED.scenarios.values())
    assert {k: set(v) for k, v in dormant.declared.items()} == {k: set(v) for k, v in LOADED.declared.items()}
    for name, entry in ON_DEMAND.items():
        keys = {key for each in entry.scenarios for key in LOADED.scenarios[each].settings_model.model_fields}
        assert keys - {"vars", "tools"} == set(entry.keys), name


@pytest.mark.slow
def test_the_leftover_of_a_scenario_that_is_no_longer_selected_is_swept(tmp_path, dav):
    dav.add_calendar("tasks", "VTODO")
    canary = Harness(tmp_path, "todo.round.trip", dav.tool_table(), todo_list="tasks").skip_pauses()
    dav.faults.add(Fault.IGNORE_DELETE)
    assert (canary.run().outcome, len(dav.items())) == ("cleanup_failed", 1)
    dav.faults.clear()
    canary.configure(scenario_ids=[])
    assert (canary.sweep().still_open, dav.items()) == ([], [])


def test_a_dormant_scenario_is_loaded_when_it_is_planned(tmp_path):
    with Harness(
        tmp_path, "security.gateway.posture", '[tools.notes]\ntype = "mcp"\ncommand = ["x"]'
    ).assembly() as assembly:
        assert issubclass(assembly.catalog.scenarios["memory.round.trip"], Dormant)
        assert assembly.plan("memory.round.trip").tools == ("notes",)
        with pytest.raises(ConfigError, match="needs a tool of type 'git'"):
            assembly.plan("workspace.round.trip")


@pytest.mark.parametrize(
    ("scenario_id", "tables", "message"),
    [
        ("notebook.round.trip", "", "needs a tool of type 'jupyter'"),
        ("notebook.round.trip", JUPYTER.replace("jupyter", "jupiter"), "Did you mean 'jupyter'"),
        ("notebook.roundtrip", "", "Did you mean 'notebook.round.trip'"),
        ("channel.outbound.round.trip", '[tools.s]\ntype = "slack"\ntoken = "x"', "slack_channel"),
    ],
)
def test_a_mistake_gets_advice(tmp_path, scenario_id, tables, message):
    with pytest.raises(ConfigError, match=message):
        Harness(tmp_path, scenario_id, tables).run()


def test_a_users_own_scenario_of_a_built_in_id_is_the_one_that_runs(tmp_path):
    with FakeTracker() as tracker:
        run = with_file(tmp_path, "notebook.round.trip", example(), tracker.tool_table() + JUPYTER).run()
    assert (run.outcome, tracker.requests != []) == ("passed", True)


def test_a_users_declaration_stays_not_established_and_under_their_gate(tmp_path):
    canary = with_file(tmp_path, "task.round.trip", {"actions": ["task.list", "memory.save"]})
    run = canary.run()
    assert (run.outcome, run.action_ids) == ("not_established", ["task.list", "memory.save"])
    assert [spec.id for spec in gated_specs(["canarium.toml"], tmp_path)[0]] == ["task.list", "memory.save"]
    with canary.assembly() as assembly:
        assert "memory.round.trip" in assembly.catalog.scenarios


def test_a_plugin_keeps_its_actions_and_its_tool_type():
    class Mine:
        @hookimpl
        def canarium_action_specs(self):
            return [ActionSpec("todo.list", "me", "Mine.")]

        @hookimpl
        def canarium_tool_types(self):
            return {"slack": ToolSettings}

    catalog = build_catalog(built_in_plugins() | {"mine": Mine()}, load_all=True)
    assert (catalog.specs["todo.list"].owner, catalog.tool_types["slack"]) == ("me", ToolSettings)
    assert not catalog.declared.keys() & {"todo.round.trip", "slack.session.setup"}


def test_every_built_in_scenario_has_a_starter_and_a_page_that_sets_it_up():
    assert starters().keys() == LOADED.scenarios.keys()
    for name, starter in starters().items():
        assert name in (ROOT / "docs" / starter.page).read_text(encoding="utf-8")


@pytest.mark.parametrize("selected", [*([name] for name in starters()), list(starters())], ids=lambda s: s[0])
def test_init_writes_a_valid_config_for_any_scenario_and_for_all(tmp_path, monkeypatch, selected):
    path = tmp_path / "canarium.toml"
    assert CliRunner().invoke(main, ["init", *selected, "--config", str(path)]).exit_code == 0
    for name in re.findall(r"\$\{env:(\w+)}", path.read_text()):
        monkeypatch.setenv(name, "http://127.0.0.1:1" if name.endswith("URL") else "set@localhost")
    with Assembly.load(path) as assembly:
        assembly.check()
        assert [plan.scenario_id for plan in assembly.plans()] == selected


def test_a_starter_holds_no_made_up_address_that_a_run_would_contact():
    values = json.dumps(tomllib.loads(starter_config(list(starters()))))
    assert set(re.findall(r"(?://|@)([^/:\"]+)", values)) == {"127.0.0.1"}


def test_init_writes_nothing_for_an_unknown_scenario(tmp_path):
    done = CliRunner().invoke(main, ["init", "todo.roundtrip", "--config", str(tmp_path / "canarium.toml")])
    assert (done.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert "Did you mean 'todo.round.trip'?" in done.stderr


def test_scenarios_lists_the_built_in_ones_without_a_config_and_the_users_with_one(tmp_path, monkeypatch):
    def listed():
        done = CliRunner().invoke(main, ["scenarios", "--json"])
        return {entry["id"]: entry for entry in json.loads(done.stdout)["scenarios"]}

    monkeypatch.chdir(tmp_path)
    assert listed().keys() == LOADED.scenarios.keys()
    assert (
        listed()["todo.round.trip"]["needs"]
        == "A CalDAV task list; a tool of type caldav; the key todo_list."
    )
    with_file(tmp_path, "todo.round.trip", example())
    mine = listed()["todo.round.trip"]
    assert (mine["built_in"], mine["selected"], mine["needs"]) == (False, True, "the tool tracker.")
    assert len(CliRunner().invoke(main, ["scenarios"]).stdout.splitlines()) == len(LOADED.scenarios)
