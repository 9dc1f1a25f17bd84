"""Canarium's operations, and the fake's schema, against Linear's published schema."""

import pytest
from graphql import build_schema, execute_sync, find_breaking_changes, parse, validate

from canarium.fakes.linear import FakeLinear
from canarium.fakes.linear.server import schema
from canarium.providers.linear.operations import Operation
from canarium.testing import Harness, json_response
from tests.support.programs import SHARED


@pytest.fixture(scope="module")
def published():
    path = SHARED / "facts" / "data" / "linear-schema.graphql"
    if not path.exists():
        pytest.skip("there is no copy of Linear's schema")
    return build_schema(path.read_text(encoding="utf-8"), no_location=True)


@pytest.mark.parametrize("operation", Operation, ids=lambda operation: operation.name)
def test_every_operation_is_valid(published, operation):
    assert validate(published, parse(operation)) == []


def test_a_run_sends_every_operation_and_passes_on_the_published_schema(published, tmp_path):
    """Validation does not see variables, where the filters and inputs are."""

    class OnPublishedSchema(FakeLinear):
        def serve(self, request):
            body = request.json()
            root = self.workspace.root()
            result = execute_sync(published, parse(body["query"]), root, variable_values=body["variables"])
            return json_response(result.formatted)

    with OnPublishedSchema() as linear:
        canary = Harness(
            tmp_path, "linear.workspace.round.trip", linear.tool_table(), **linear.canary_settings()
        )
        linear.workspace.add_team("SECRET")
        linear.workspace.hidden_teams.add("SECRET")
        assert canary.run().outcome == "passed", canary.details
    assert {request.json()["query"] for request in linear.requests} == set(Operation)


def test_the_fake_offers_nothing_that_linear_does_not(published):
    assert find_breaking_changes(schema(), published) == []
