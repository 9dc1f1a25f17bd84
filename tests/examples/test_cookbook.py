"""Each recipe against its real server, with the config that the example ships."""

import re
import tomllib
from contextlib import ExitStack
from functools import cache, partial

import pytest
import tomlkit

from canarium.fakes.faults import Fault
from canarium.scenario_files.paging import Pager
from canarium.testing import FaultTests, Harness
from tests.support import cookbook
from tests.support.examples import canarium, copy_example, run_example
from tests.support.gitea import gitea_server
from tests.support.kinto import kinto_server
from tests.support.programs import ROOT

pytestmark = pytest.mark.slow

RECIPES = {
    "gitea.issue": ("gitea", partial(cookbook.GiteaProxy, issues="number")),
    "gitea.attachment": ("gitea", partial(cookbook.GiteaProxy, **{"issues/1/assets": "id"})),
    "gitea.file": ("gitea", partial(cookbook.GiteaProxy, contents="name")),
    "gitea.milestone": ("gitea", partial(cookbook.GiteaProxy, milestones="id")),
    "gitea.labelled.issue": ("gitea", partial(cookbook.GiteaProxy, labels="id", issues="number")),
    "webdav.file": ("webdav", lambda server: cookbook.WebDavProxy(*server)),
    "s3.object": ("s3", cookbook.S3Proxy),
    "django.group": ("django-admin", lambda server: cookbook.DjangoProxy(*server)),
    "etcd.key": ("etcd", cookbook.EtcdProxy),
    "kinto.record": ("kinto", cookbook.KintoProxy),
}


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    """Starts a folder's server when it is first asked for."""
    starters = {
        "gitea": lambda folder: gitea_server(),
        "webdav": cookbook.webdav_server,
        "s3": cookbook.s3_server,
        "django-admin": cookbook.django_server,
        "etcd": cookbook.etcd_server,
        "kinto": partial(kinto_server, page_size=2),
    }
    with ExitStack() as running:

        @cache
        def server(name):
            started = running.enter_context(starters[name](tmp_path_factory.mktemp(name)))
            if name == "gitea":
                started.api.post(f"/repos/{started.repository}/issues", json={"title": "Attachments"})
            for title in "abc" if name == "kinto" else ():  # So that the run's record is on a later page.
                started.api.post("/buckets/canary/collections/notes/records", json={"data": {"title": title}})
            return started

        yield server


@pytest.fixture(params=RECIPES)
def recipe(request):
    return request.param


@pytest.fixture
def service(recipe, servers, monkeypatch):
    folder, proxy_of = RECIPES[recipe]
    with proxy_of(servers(folder)) as proxy:
        for name, value in proxy.environment().items():
            monkeypatch.setenv(name, value)
        yield proxy


@pytest.fixture
def canary(tmp_path, recipe, service):
    folder = ROOT / "examples" / RECIPES[recipe][0]
    config = tomllib.loads((folder / "canarium.toml").read_text())
    if recipe == "etcd.key":  # It needs no credential, and the shared tests want one to look for.
        config["tools"]["etcd"]["headers"] = {"X-Key": service.secret}
    tables, variables = tomlkit.dumps({"tools": config["tools"]}), config["canary"].get("vars", {})
    harness = Harness(
        tmp_path, recipe, tables, scenario_files=[str(folder / "scenarios.yaml")], vars=variables
    )
    harness.skip_pauses()
    return harness


def test_a_recipe_passes_and_notices_a_write_or_a_delete_that_did_nothing(canary, service):
    before, during = service.items(), []
    service.on_request = lambda kind: during.append(len(service.items()))
    run = canary.run()
    assert (run.outcome, run.hint) == ("passed", None), canary.details
    assert (max(during) > len(before), service.items(), canary.leftovers()) == (True, before, [])

    service.on_request = lambda kind: None
    canary.configure(cleanup_attempts=1)
    service.faults = {Fault.CORRUPT_WRITE}
    assert (canary.run().failed_phase, service.items()) == ("verify", before)
    service.faults = {Fault.IGNORE_DELETE}
    assert (canary.run().outcome, service.items() != before) == ("cleanup_failed", True)
    service.faults = set()
    assert (canary.sweep().still_open, service.items()) == ([], before)


@pytest.mark.parametrize(
    "recipe", ["gitea.issue", "gitea.milestone", "gitea.labelled.issue", "s3.object", "kinto.record"]
)
def test_a_recipe_finds_its_item_on_a_later_page(canary, service, monkeypatch):
    before, service.faults = service.items(), {Fault.PAGED}
    assert (canary.run().outcome, service.items()) == ("passed", before), canary.details

    monkeypatch.setattr(Pager, "turn", lambda *_: False)  # To show that the fault does hide the item.
    canary.configure(cleanup_attempts=1)
    assert (canary.run().outcome, service.items() != before) == ("cleanup_failed", True)


@pytest.mark.parametrize("recipe", ["django.group"])
def test_the_real_command_shows_a_login_and_keeps_its_secrets(tmp_path, service, monkeypatch):
    folder = copy_example("django-admin", tmp_path)
    done = canarium(folder, "run", "--direct", "--verbose")
    assert (done.returncode, "csrf = ***" in done.stderr) == (0, True), done.stderr
    cookies = {c for r in service.requests for c in re.findall(r"=(\w{20,})", r.headers.get("cookie", ""))}
    stored = b"".join(path.read_bytes() for path in (folder / ".canarium").rglob("*") if path.is_file())
    assert len(cookies) >= 6
    assert not [s for s in (*cookies, service.secret) if s in done.stderr + stored.decode("latin-1")]

    monkeypatch.setenv("DJANGO_PASSWORD", "not-the-password")
    assert run_example(folder)[1]["django.group"]["error_class"] == "AuthenticationFailed"


@pytest.mark.parametrize("recipe", ["s3.object"])
def test_the_server_does_check_the_signature(canary, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-the-secret")
    assert canary.run().error_class == "PermissionDenied"


@pytest.mark.long
class TestSharedFaults(FaultTests):
    lags = False
    short_timeout = 6
