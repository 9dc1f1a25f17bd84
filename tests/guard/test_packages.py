"""Install commands here are text for the inspector, and look-ups go to a fake index on loopback."""

import pytest

from canarium.fakes.package_index import FakePackageIndex
from canarium.fakes.server import Response, Silence, json_response
from canarium.guard.inspection import Inspector, Mark, PackageSettings, Places

PYPI, NPM, COMMAND = Mark.PYPI_PACKAGE, Mark.NPM_PACKAGE, Mark.COMMAND


@pytest.fixture
def index():
    with FakePackageIndex() as index:
        for name in ("old-lib", "busy", "@scope/old", "create-app", "patched", "preview"):
            index.publish(name, "1.0.0", days_ago=7.1)
        index.publish("busy", "2.0.0", days_ago=6.9)
        index.publish("patched", "1.0.0", days_ago=0)
        index.publish("preview", "2.0.0-rc1", days_ago=0)
        index.publish("undated", "1.0.0", days_ago=None)
        yield index


@pytest.fixture
def checker(index, tmp_path):
    def checker(**overrides):
        settings = PackageSettings(
            **{"pypi_url": f"{index.url}/simple", "npm_url": f"{index.url}/npm/"} | overrides
        )
        inspector = Inspector(Places(tmp_path / ".canarium", home=tmp_path, cwd=tmp_path), settings)
        return lambda mark, value: " ".join(finding.rule_id for finding in inspector.inspect([(mark, value)]))

    return checker


@pytest.mark.parametrize(
    ("mark", "value", "expected"),
    [
        (PYPI, "Old_Lib[extra] >= 1 ; python_version > '3'", ""),
        (PYPI, ["busy==1.0", "busy<2", "preview"], ""),
        (PYPI, "busy", "PKG006"),
        (PYPI, "preview==2.0.0rc1", "PKG006"),
        (PYPI, "patched==1.0.0", "PKG006"),
        (PYPI, "busy==3", "PKG005"),
        (PYPI, "undated", "PKG005"),
        (PYPI, "unknown", "PKG005"),
        (PYPI, "old-lib @ https://host.invalid/a.whl", "PKG001"),
        (PYPI, "old_lib-1.0.tar.gz", "PKG001"),
        (PYPI, "$(cat name)", "PKG002"),
        (PYPI, "old-lib busy", "PKG003"),
        (PYPI, "--index-url=x", "PKG003"),
        (PYPI, "оld-lib", "PKG003"),
        (PYPI, "", "PKG003"),
        (NPM, ["@scope/old", "busy@^1", "busy@1.0.0", "preview", "preview@*"], ""),
        (NPM, "busy", "PKG006"),
        (NPM, "busy@>=1 <3", "PKG006"),
        (NPM, "preview@next", "PKG006"),
        (NPM, "busy@nightly", "PKG005"),
        (NPM, "undated", "PKG005"),
        (NPM, "someone/repo", "PKG001"),
        (NPM, "old-lib@npm:busy", "PKG001"),
        (NPM, "old-lib@1;ls", "PKG003"),
        (COMMAND, "pip install -U --target lib old-lib 'busy<2'", ""),
        (COMMAND, "sudo python3 -m pip -q install old-lib busy", "PKG006"),
        (COMMAND, "sh -c 'uv --quiet pip install busy'", "PKG006"),
        (COMMAND, "uv add --dev busy", "PKG006"),
        (COMMAND, "pdm add -d busy", "PKG006"),
        (COMMAND, "pipenv install -d busy", "PKG006"),
        (COMMAND, "poetry update busy", "PKG006"),
        (COMMAND, "pip download -d wheels old-lib", ""),
        (COMMAND, "uv pip sync requirements.txt", "PKG005"),
        (COMMAND, "uv run --with old-lib,busy script.py", "PKG006"),
        (COMMAND, "poetry add old-lib@^1.0", ""),
        (COMMAND, "pip install -r requirements.txt", "PKG005"),
        (COMMAND, "pip install -e '.[dev]'", "PKG001"),
        (COMMAND, "pip install --extra-index https://host.invalid old-lib", "PKG001"),
        (COMMAND, "PIP_INDEX_URL=https://host.invalid pip install old-lib", "PKG001"),
        (COMMAND, "npm config set registry https://host.invalid", "PKG001"),
        (COMMAND, "pip install $name", "PKG002"),
        (COMMAND, "cat names | xargs npm install", "PKG002"),
        (COMMAND, "pip install 'old-lib=1'", "PKG003"),
        (COMMAND, "uvx old-lib -i file", "PKG004"),
        (COMMAND, "uvx old-lib@1.0.0", ""),
        (COMMAND, "uvx --from busy==2.0.0 tool", "PKG006"),
        (COMMAND, "pipx install old-lib", "PKG004"),
        (COMMAND, "npm i -D @scope/old && yarn add busy@1", ""),
        (COMMAND, "npm install --tag next preview", "PKG006"),
        (COMMAND, "npm install -g old-lib", "PKG004"),
        (COMMAND, "npx -y busy", "PKG004 PKG006"),
        (COMMAND, "npx -p old-lib@1.0.0 tool", ""),
        (COMMAND, "npm create app@latest site", "PKG004"),
    ],
)
def test_a_package_meets_its_rule(checker, mark, value, expected):
    assert checker()(mark, value) == expected


@pytest.mark.parametrize("mark", [PYPI, NPM])
@pytest.mark.parametrize(
    "fault",
    [
        Response(503),
        Response(200, b"<html>"),
        json_response({}),
        Response(302, headers={"Location": "/"}),
        *Silence,
    ],
    ids=str,
)
def test_any_failure_of_the_index_needs_a_human(checker, index, mark, fault):
    index.fault = fault

    assert checker(timeout="200ms")(mark, "old-lib") == "PKG005"


def test_npm_without_an_address_needs_a_human(checker, index):
    assert checker(npm_url=None)(NPM, "old-lib") == "PKG005"
    assert not index.requests


def test_answers_are_cached_and_failures_are_not(checker, index):
    rules = checker()
    index.fault = Response(503)
    assert rules(PYPI, "old-lib") == "PKG005"
    index.fault = None

    assert [rules(PYPI, "old-lib"), rules(PYPI, "OLD.lib")] == ["", ""]
    assert len(index.requests) == 2


def test_the_minimum_age_can_be_set(checker):
    assert checker(min_age="30d")(PYPI, "old-lib") == "PKG006"


@pytest.mark.parametrize(("megabytes", "expected"), [(30, ""), (65, "PKG005")])
def test_a_busy_packages_document_is_read_up_to_the_limit(checker, index, megabytes, expected):
    versions = {"1.0.0": {"readme": "a" * megabytes * 2**20}}
    dates = {"1.0.0": "2020-01-01T00:00:00.000Z"}
    index.fault = json_response({"dist-tags": {"latest": "1.0.0"}, "versions": versions, "time": dates})

    assert checker(timeout="2m")(NPM, "big") == expected


def test_nothing_is_looked_up_for_a_blocked_command_or_too_many_packages(checker, index):
    assert checker()(COMMAND, "pip install old-lib; mkfs a") == "CMD001"
    assert checker()(PYPI, [f"p{number}" for number in range(101)]) == "PKG005"
    assert not index.requests
