from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from canarium import ActionTestError, run_action_tests
from canarium.rules import reports

STRICTNESS = ["allow", "hold", "block"]
ORDERS = st.sampled_from(["eq", "ne", "gt", "gte", "lt", "lte"])
NAMES = st.sampled_from(["a", "b"])

finite = st.sampled_from([None, True, False, 0, 1, 1.0, "1", "", "a", "a,b", "é", 10**200, 1e12]) | st.dates()
values = finite | st.floats() | st.text(max_size=4) | st.lists(finite, max_size=2)
records = st.dictionaries(NAMES, values)
comparands = st.one_of(
    st.fixed_dictionaries({"value": finite}), st.fixed_dictionaries({"ctx": NAMES}), st.just({"arg": "b"})
)
conditions = st.one_of(
    st.fixed_dictionaries({"rows": ORDERS, "value": st.integers(0, 2)}),
    st.fixed_dictionaries({"column": NAMES, "op": st.sampled_from(["empty", "set"])}),
    st.fixed_dictionaries({"column": NAMES, "op": ORDERS, "now": st.sampled_from([0, "-1d", "9999999w"])}),
    st.builds(
        lambda column, op, comparand: {"column": column, "op": op, **comparand},
        NAMES,
        ORDERS | st.sampled_from(["contains", "in"]),
        comparands,
    ),
)
checks = st.fixed_dictionaries(
    {
        "source": st.sampled_from(["fixture", "fixture", "down", "undeclared"]),
        "match": st.lists(conditions, max_size=2),
        "on_fail": st.sampled_from(["hold", "block"]),
        "retry": st.fixed_dictionaries({"on_error": st.sampled_from(STRICTNESS)}),
    }
)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("properties")

    def run(rules, cases, **options):
        (folder / "r").write_bytes(rules)
        (folder / "c").write_bytes(cases)
        report = run_action_tests(folder / "r", folder / "c", **options)
        assert all(result.error is None for result in report.results)
        assert reports.as_text(report, coverage=True) and reports.as_json(report, coverage=True)
        assert reports.as_junit(report)
        return report

    return run


def dump(document):
    return yaml.dump(document, Dumper=yaml.CSafeDumper, encoding="utf-8")


@given(
    st.lists(checks, max_size=2), checks, st.integers(0, 2), records, records, st.lists(records, max_size=2)
)
def test_adding_a_check_never_loosens_a_decision(run, existing, added, position, args, context, rows):
    def strictness(some):
        ground = {
            "ground": {"checks": [{"source": "fixture", "match": [{"rows": "gte", "value": 0}]}, *some]}
        }
        rules = {
            "sources": {"down": {"adapter": "sqlite", "path": "missing.db"}},
            "tools": {"t": {"args": {"a": ground}}},
        }
        case = {"name": "c", "tool": "t", "args": args, "context": context, "expect": "allow"}
        cases = {"schema_version": 1, "cases": [case | {"fixtures": {"fixture": {"default": rows}}}]}
        return STRICTNESS.index(run(dump(rules), dump(cases), live_sources=True).results[0].actual)

    together = strictness([*existing[:position], added, *existing[position:]])
    assert together == max(strictness(existing), strictness([added]))


SAMPLES = [
    [(folder / name).read_bytes() for name in ("actionrail.yaml", "actionrail.cases.yaml")]
    for folder in sorted((Path(__file__).parent / "conformance" / "differs").iterdir())
]
junk = st.binary(max_size=4) | st.sampled_from(
    [
        b"[",
        b"{",
        b"&a ",
        b"*a ",
        b"<<: ",
        b"? ",
        b"- ",
        b"\n",
        b"!!int ",
        b"!!set ",
        b"!x ",
        b": ",
        b"---\n",
        b"#",
    ]
)
anything = st.recursive(values, lambda v: st.lists(v) | st.dictionaries(finite, v), max_leaves=4)


@settings(max_examples=300)
@given(st.sampled_from(SAMPLES), st.integers(0, 1), st.integers(80, 600), st.integers(0, 8), junk)
def test_damaged_text_gives_a_report_or_a_clear_error(run, sample, which, start, length, insert):
    files = list(sample)
    files[which] = files[which][:start] + insert + files[which][start + length :]
    with suppress(ActionTestError):
        run(*files)


def slots(node):
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from slots(node[key])


@settings(max_examples=300)
@given(st.sampled_from(SAMPLES), st.integers(0, 1000), anything, st.booleans())
def test_any_value_in_any_place_gives_a_report_or_a_clear_error(run, sample, place, value, live):
    documents = [yaml.load(text, yaml.CSafeLoader) for text in sample]
    places = list(slots(documents))
    node, key = places[place % len(places)]
    node[key] = value
    with suppress(ActionTestError):
        run(*map(dump, documents), live_sources=live)
