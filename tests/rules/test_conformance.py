import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from canarium import ActionTestError, run_action_tests
from canarium.rules.schemas import schemas
from tests.support.programs import ROOT, SHARED

SUITE = Path(__file__).parent / "conformance"
FILES = ("actionrail.yaml", "actionrail.cases.yaml")


def run(folder):
    return run_action_tests(*(folder / name for name in FILES))


def essentials(report):
    return [
        {
            **result,
            "reasons": [reason.partition(":")[0] for reason in result["reasons"]],
            "source_health": [(source["name"], source["status"]) for source in result["source_health"]],
        }
        for result in report["results"]
    ]


@pytest.mark.parametrize("folder", [SUITE, *sorted(SUITE.glob("differs/*"))], ids=lambda path: path.name)
def test_every_case_gets_the_outcome_it_expects(folder):
    assert [result.name for result in run(folder).results if not result.passed] == []


@pytest.mark.parametrize("folder", sorted(SUITE.glob("*invalid/*")), ids=lambda path: path.name)
def test_invalid_files_are_refused_with_a_line(folder):
    with pytest.raises(ActionTestError, match=r"\.yaml:\d+: "):
        run(folder)


def test_outcomes_previews_reason_marks_and_source_statuses_agree_with_actionrail():
    recorded = SHARED / "conformance" / "original-report.json"
    if not recorded.exists():
        pytest.skip("ActionRail's recorded report is not here")
    assert essentials(run(recorded.parent).to_dict()) == essentials(json.loads(recorded.read_bytes()))


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: f"# Règles 規則 🐤\n\n---\n{text}\n\n".encode(),
    ],
    ids=["bom", "crlf", "utf-16", "comment"],
)
def test_the_way_a_file_is_saved_changes_nothing(save, tmp_path):
    for name in FILES:
        (tmp_path / name).write_bytes(save((SUITE / name).read_text(encoding="utf-8")))
    assert run(tmp_path).results == run(SUITE).results


@pytest.mark.parametrize("name", schemas())
def test_the_committed_schemas_match_the_models(name):
    committed = json.loads((ROOT / "schemas" / name).read_bytes())
    assert committed == schemas()[name], "run: python -m canarium.rules.schemas schemas"


@pytest.mark.parametrize(
    ("name", "file", "invalid"),
    [
        ("rules.schema.json", FILES[0], ["rule-unknown-field", "on-fail-allow", "unknown-operator"]),
        ("action-tests.schema.json", FILES[1], ["cases-version", "cases-empty", "fixture-scalar-row"]),
    ],
)
def test_the_schemas_tell_valid_files_from_invalid_ones(name, file, invalid):
    jsonschema.Draft202012Validator.check_schema(schemas()[name])
    validator = jsonschema.Draft202012Validator(schemas()[name])
    validator.validate(yaml.load((SUITE / file).read_bytes(), yaml.CSafeLoader))
    for folder in invalid:
        assert not validator.is_valid(yaml.safe_load((SUITE / "invalid" / folder / file).read_bytes()))
