import random
from datetime import UTC, datetime, timedelta
from itertools import product

import pytest

from canarium.evidence.history import RunFilter
from canarium.reports.history import find_run, list_runs
from canarium.reports.moments import parse_moment

NOW = datetime(2027, 3, 1, 12, tzinfo=UTC)


@pytest.mark.slow
def test_every_filter_pages_through_exactly_its_runs(canary, add_run, database_url):
    rng = random.Random(14)
    with canary.assembly() as assembly:
        with assembly.store.write() as session:
            for minute in range(40):
                outcome = rng.choice(["passed", "passed", "failed", None])
                add_run(
                    session,
                    outcome,
                    NOW + timedelta(minutes=minute),
                    0,
                    rng.choice(["a.b", "c.d"]),
                    rng.choice("pq"),
                )
        everything = list_runs(assembly).runs
        assert find_run(assembly, everything[7].run_id[:8]) == everything[7]
        spans = [(None, None), (NOW + timedelta(minutes=5), NOW + timedelta(minutes=30))]
        for name, profile, outcome, (since, until) in product(
            ["a.b", None], ["p", None], ["passed", "failed", None], spans
        ):
            wanted = RunFilter(scenario_id=name, profile=profile, outcome=outcome, since=since, until=until)
            pages = [list_runs(assembly, wanted, limit=9)]
            while cursor := pages[-1].next_cursor:
                pages.append(list_runs(assembly, wanted, limit=9, cursor=int(cursor)))
            assert [run for page in pages for run in page.runs] == [
                run
                for run in everything
                if name in (None, run.scenario_id)
                and profile in (None, run.target_profile)
                and outcome in (None, run.outcome)
                and (since is None or since <= run.started_at < until)
            ]


@pytest.mark.parametrize(
    "text",
    [
        "2027-03-01T10:00:00Z",
        "2027-03-01 10:00",
        "2027-03-01T11:00+01:00",
        "2027-03-01T11:00:00 01:00",
        "2h",
        " 2 hours ago",
    ],
)
def test_a_time_can_be_written_in_the_usual_ways(text):
    assert parse_moment(text, NOW) == NOW - timedelta(hours=2)


@pytest.mark.parametrize(
    "text", ["", "yesterday", "1799999999", "2027-13-01", "0001-01-01T00:00+14:00", "999999d"]
)
def test_any_other_time_is_refused(text):
    with pytest.raises(ValueError, match="must be a time"):
        parse_moment(text, NOW)
