import unicodedata
import uuid

import pytest

from canarium.errors import ConfigError, InvalidArguments, PermissionDenied, ProviderError
from canarium.evidence.leftovers import open_leftovers, save_leftover
from canarium.evidence.trails import Found, Removal, Trail
from canarium.fakes.faults import TAG
from canarium.fakes.linear import PROJECT, TEAM_KEY, FakeLinear, LinearFault
from canarium.testing import Fault, FaultTests, Harness, Kind
from tests.support.dispatching import action_caller

pytestmark = pytest.mark.slow

BOARD = {"team": TEAM_KEY, "project": PROJECT}


@pytest.fixture
def service():
    with FakeLinear() as linear:
        yield linear


@pytest.fixture
def canary(tmp_path, service):
    tables = f'{service.tool_table()}[workspaces.{PROJECT}]\nprofiles = ["test"]\n'
    return Harness(tmp_path, "linear.workspace.round.trip", tables, **service.canary_settings()).skip_pauses()


@pytest.fixture
def call(canary):
    return action_caller(canary, "linear")


def creates(service):
    return [request for request in service.requests if service.kind(request) is Kind.CREATE]


def after_second_create(service, action):
    service.on_request = lambda kind: action() if kind is Kind.CREATE and len(creates(service)) == 2 else None


class TestSharedFaults(FaultTests):
    lags = False


@pytest.mark.action("linear.team.list")
def test_teams_are_listed_past_the_first_page_and_hidden_ones_are_not(call, service):
    for number in range(120):
        service.workspace.add_team(f"T{number}")
    service.workspace.hidden_teams.add("T7")
    assert [team.key for team in call("team.list").teams] == [TEAM_KEY] + [
        f"T{n}" for n in range(120) if n != 7
    ]


@pytest.mark.action("linear.issue.create", "linear.issue.read")
def test_an_issues_text_stays_text(call):
    title = 'Déjà vu"}) { id } $x \\'
    made = call("issue.create", team=TEAM_KEY.lower(), title=title, description="One\n\ntwo")
    issue = call("issue.read", id=made.identifier)
    assert (issue.id, issue.title, issue.description, issue.project) == (made.id, title, "One\n\ntwo", None)
    assert call("issue.read", id=str(uuid.uuid4())) is call("issue.read", id="CANARY-99") is None


@pytest.mark.action("linear.issue.create")
def test_creating_never_takes_another_issue_for_its_own(call, service):
    taken = service.workspace.add_issue(TEAM_KEY, "Theirs")["id"]
    with pytest.raises(ProviderError):
        call("issue.create", team=TEAM_KEY, title="Ours", id=taken)
    assert service.items() == ["Theirs"]


@pytest.mark.action("linear.issue.list")
def test_a_listing_keeps_to_its_team_search_and_limit(call, service):
    service.workspace.add_team("OTHER")
    for number in range(70):
        service.workspace.add_issue(TEAM_KEY, f"Bug {number}")
    service.workspace.add_issue(TEAM_KEY, "Feature")
    service.workspace.add_issue(TEAM_KEY, "Bug of old", archivedAt="2020-01-01T00:00:00Z")
    service.workspace.add_issue("OTHER", "Bug elsewhere")
    listed = call("issue.list", team=TEAM_KEY, contains="bug", limit=60)
    assert [issue.title for issue in listed] == [f"Bug {number}" for number in range(69, 9, -1)]
    assert len(call("issue.list", team=TEAM_KEY, contains="old", include_archived=True)) == 1


@pytest.mark.action("linear.todo.create", "linear.todo.list", "linear.todo.move")
def test_todos_are_the_projects_issues_and_only_they_can_be_moved(call):
    loose = call("issue.create", team=TEAM_KEY, title="Loose")
    todo = call("todo.create", **BOARD, title="Water the plants")
    assert [(t.title, t.state.name) for t in call("todo.list", **BOARD)] == [("Water the plants", "Todo")]
    call("todo.move", **BOARD, id=todo.id, state="completed")
    assert [t.state.name for t in call("todo.list", **BOARD)] == ["Done"]
    with pytest.raises(InvalidArguments):
        call("todo.move", **BOARD, id=loose.id, state="completed")


@pytest.mark.action("linear.issue.delete")
@pytest.mark.parametrize("faults", [set(), {LinearFault.SECOND_DELETE_SUCCEEDS}])
def test_deleting_is_permanent_and_can_be_repeated(call, service, faults):
    service.faults |= faults
    doomed, _ = (service.workspace.add_issue(TEAM_KEY, title) for title in ("One", "One more"))
    for _ in range(2):
        call("issue.delete", id=doomed["id"])
        assert service.items() == ["One more"]


def test_a_key_that_is_not_an_admins_is_refused_before_anything_is_created_or_trashed(canary, call, service):
    theirs = service.workspace.add_issue(TEAM_KEY, "Theirs")
    service.faults.add(LinearFault.NOT_ADMIN)
    run = canary.run()
    assert (run.outcome, run.error_class) == ("failed", "PermissionDenied")
    assert "admin" in run.hint
    with pytest.raises(PermissionDenied):
        call("issue.delete", id=theirs["id"])
    assert {service.kind(request) for request in service.requests} == {Kind.READ}
    assert canary.leftovers() == []


@pytest.mark.parametrize(
    ("faults", "error_class", "cause"),
    [
        ({LinearFault.TRASH_ON_DELETE}, "NotProvenGone", "trash"),
        ({LinearFault.TRASH_ON_DELETE, LinearFault.TRASHED_LOOKS_MISSING}, "NotProvenGone", "trash"),
        ({LinearFault.FORBID_DELETE}, "PermissionDenied", "full access"),
        ({LinearFault.FORBID_DELETE, LinearFault.REFUSED_DELETE_LOOKS_MISSING}, "ProviderError", "error"),
    ],
)
def test_an_issue_that_is_only_trashed_or_kept_is_not_absent(canary, service, faults, error_class, cause):
    canary.configure(cleanup_attempts=1, cleanup_timeout=4)
    service.faults |= faults
    run = canary.run()
    assert (run.outcome, run.error_class) == ("cleanup_failed", error_class)
    assert cause in run.hint
    assert len(canary.leftovers()) == 1
    service.faults.clear()
    canary.configure(cleanup_timeout=300)
    assert canary.sweep().still_open == service.items() == []


@pytest.mark.parametrize(
    "faults",
    [
        {LinearFault.SLOW_WRITE},
        {LinearFault.SLOW_DELETE},
        {LinearFault.CREATE_TWICE},
        {LinearFault.CREATE_TWICE, LinearFault.CONFLICT_AS_400},
    ],
)
def test_lag_and_repeated_requests_pass(canary, service, faults):
    service.faults |= faults
    assert canary.run().outcome == "passed", canary.details
    assert service.items() == []


def test_a_move_that_only_claims_success_fails_in_verify(canary, service):
    canary.configure(timeout=4)
    service.faults.add(LinearFault.IGNORE_MOVE)
    run = canary.run()
    assert (run.outcome, run.failed_phase) == ("failed", "verify")
    assert "not completed" in run.hint
    assert service.items() == []


def test_a_full_plan_is_named_and_raises_no_alarm(canary, service):
    service.faults.add(LinearFault.USAGE_LIMIT)
    run = canary.run()
    assert (run.outcome, run.error_class) == ("failed", "RateLimited")
    assert "limit on issues" in run.hint
    assert not any(leftover.raises_alarm for leftover in canary.leftovers())
    canary.advance(days=1)
    assert canary.sweep().still_open == []


def test_a_todo_that_lands_after_the_issue_was_removed_is_swept(canary, service):
    service.on_request = lambda kind: service.faults.add(Fault.LATE_WRITE) if kind is Kind.CREATE else None
    assert canary.run().outcome == "failed"
    assert service.items() == []
    assert len(canary.sweep().still_open) == 1
    service.land()
    assert len(service.items()) == 1
    assert canary.sweep().still_open == service.items() == []


def test_another_teams_twin_and_an_issue_that_mentions_the_tag_are_untouched(canary, service):
    def imitate():
        title = service.items()[0]
        service.workspace.add_issue("OTHER", title)
        service.workspace.add_issue(TEAM_KEY, f"Why does {TAG.search(title)[0]} exist?")

    service.workspace.add_team("OTHER", PROJECT)
    after_second_create(service, imitate)
    assert canary.run().outcome == "passed", canary.details
    assert [issue["identifier"] for issue in service.workspace.issues.values()] == ["OTHER-3", "CANARY-4"]


def test_an_issue_that_was_renamed_and_moved_is_still_removed(canary, service):
    canary.configure(timeout=4)
    other, issues = service.workspace.add_team("OTHER"), service.workspace.issues
    after_second_create(service, lambda: next(iter(issues.values())).update(title="Triaged", team=other))
    assert canary.run().failed_phase == "verify"
    assert service.items() == canary.leftovers() == []


@pytest.mark.parametrize("faults", [set(), {LinearFault.INACCESSIBLE_IS_FORBIDDEN}])
def test_issues_of_a_team_that_went_out_of_sight_are_not_absent(canary, service, faults):
    canary.configure(cleanup_attempts=1)
    service.faults |= {Fault.IGNORE_DELETE, *faults}

    def hide(kind):
        if [service.kind(request) for request in service.requests].count(Kind.DELETE) == 2:
            service.workspace.hidden_teams.add(TEAM_KEY)

    service.on_request = hide
    assert canary.run().outcome == "cleanup_failed"
    assert len(canary.sweep().still_open) == 1


@pytest.mark.parametrize("delete", ["never sent", "ignored", "refused", "503"])
def test_an_issue_that_was_moved_to_a_hidden_team_stays_on_record(canary, service, delete):
    canary.configure(cleanup_attempts=1, cleanup_timeout=8, timeout=8)
    secret, workspace = service.workspace.add_team("SECRET"), service.workspace
    workspace.hidden_teams.add("SECRET")

    def move():
        next(iter(workspace.issues.values())).update(team=secret)

    if delete == "never sent":
        after_second_create(service, move)
    elif delete == "503":
        service.on_request = lambda kind: service.faults.add(Fault.DELETE_503_ONCE)
    else:
        service.faults.add(Fault.IGNORE_DELETE if delete == "ignored" else LinearFault.FORBID_DELETE)
    assert canary.run().outcome != "passed"
    move()
    service.on_request = lambda kind: None
    service.faults.clear()
    canary.advance(days=1)
    assert canary.run().outcome == "passed"
    (leftover,) = canary.sweep().still_open
    assert ("cannot see" in leftover.hint, len(service.items())) == (True, 1)
    workspace.hidden_teams.clear()
    assert canary.sweep().still_open == service.items() == []


class TestBesideAHiddenTeam:
    @pytest.fixture(autouse=True, params=[set(), {LinearFault.FORBID_ALL_TEAMS}], ids=["listed", "unlisted"])
    def _hidden_team(self, request, canary, service):
        service.workspace.add_team("SECRET")
        service.workspace.hidden_teams.add("SECRET")
        service.faults |= request.param
        self.lasting = request.param

    def hide_all(self, service):
        for issue in service.workspace.issues.values():
            issue["team"] = service.workspace.teams["SECRET"]

    def assert_stays_until_seen(self, canary, service):
        service.on_request = lambda kind: None
        service.faults &= self.lasting
        canary.advance(days=1)
        assert canary.run().outcome == "passed", canary.details
        assert service.items()
        assert ["cannot see" in left.hint for left in canary.sweep().still_open] == [True]
        service.workspace.hidden_teams.clear()
        assert canary.sweep().still_open == service.items() == []

    @pytest.mark.parametrize("fault", [Fault.DROP_AFTER_DELETE, LinearFault.SLOW_DELETE])
    def test_issues_that_stay_in_sight_pass(self, canary, service, fault):
        service.faults.add(fault)
        assert canary.run().outcome == "passed", canary.details
        assert service.items() == canary.leftovers() == []

    @pytest.mark.parametrize("faults", [set(), {Fault.DROP_AFTER_WRITE}])
    def test_an_issue_that_is_hidden_before_any_read(self, canary, service, faults):
        service.faults |= faults
        service.on_request = lambda kind: self.hide_all(service)
        assert canary.run().outcome == "failed"
        self.assert_stays_until_seen(canary, service)

    @pytest.mark.parametrize("faults", [set(), {Fault.DROP_AFTER_DELETE, Fault.ABSENCE_500}])
    def test_an_issue_that_is_hidden_as_its_delete_is_ignored(self, canary, service, faults):
        def hide(kind):
            if kind is Kind.DELETE:
                issue = service.workspace.issues[service.requests[-1].json()["variables"]["id"]]
                issue["team"] = service.workspace.teams["SECRET"]

        service.faults |= {Fault.IGNORE_DELETE, *faults}
        service.on_request = hide
        assert canary.run().outcome == "cleanup_failed"
        self.assert_stays_until_seen(canary, service)

    def test_an_issue_whose_leftover_has_no_notes_as_in_release_0_1_0(self, canary, service):
        service.faults.add(Fault.IGNORE_DELETE)
        assert canary.run().outcome == "cleanup_failed"
        with canary.assembly() as assembly, assembly.store.write() as session:
            (leftover,) = open_leftovers(session)
            found = {key: Found(removal=Removal.SENT) for key in leftover.kinds[""].found}
            leftover.notes, leftover.kinds = {}, {"": Trail(unanswered=2, found=found, search="")}
            save_leftover(session, leftover)
        self.hide_all(service)
        self.assert_stays_until_seen(canary, service)


def test_a_twin_is_not_missed_behind_issues_that_mention_the_tag(canary, service):
    def bury():
        title = service.items()[0]
        service.workspace.add_issue(TEAM_KEY, title)
        for _ in range(60):
            service.workspace.add_issue(TEAM_KEY, f"About {title}")

    after_second_create(service, bury)
    canary.run()
    assert [title for title in service.items() if title.startswith("Canary")] == []


def test_a_leftover_names_linears_own_ids_and_stays_open_in_another_organisation(canary, service):
    service.faults.add(Fault.LATE_WRITE)
    canary.run()
    (leftover,) = canary.leftovers()
    workspace = service.workspace
    assert (leftover.account, leftover.container) == (
        workspace.organization["id"],
        workspace.teams[TEAM_KEY]["id"],
    )
    workspace.organization["id"] = str(uuid.uuid4())
    canary.advance(days=1)
    assert [leftover.error_class for leftover in canary.sweep().still_open] == ["TargetChanged"]


def test_linear_project_names_the_board_however_its_accents_are_composed(canary, service):
    service.workspace.add_team(TEAM_KEY, PROJECT, "Café")
    canary.document["workspaces"][PROJECT]["linear_project"] = unicodedata.normalize("NFD", "Café")
    canary.configure()
    projects = []
    after_second_create(
        service, lambda: projects.extend(i.get("project") for i in service.workspace.issues.values())
    )
    assert canary.run().outcome == "passed"
    assert [project["name"] for project in projects if project] == ["Café"]


@pytest.mark.parametrize(
    ("key", "projects", "cause"),
    [("NONE", [PROJECT], "no team"), (TEAM_KEY, [], "no project"), (TEAM_KEY, [PROJECT, PROJECT], "Several")],
)
def test_a_missing_or_ambiguous_target_is_refused_before_anything_is_created(
    canary, service, key, projects, cause
):
    service.workspace.add_team(TEAM_KEY, *projects)
    canary.configure(linear_team_key=key)
    run = canary.run()
    assert (run.outcome, run.error_class) == ("failed", "Misconfigured")
    assert cause in run.hint
    assert creates(service) == []


def test_a_misspelt_workspace_is_a_config_error(canary):
    canary.configure(linear_workspace="canary-workspce")
    with pytest.raises(ConfigError, match="Did you mean 'canary-workspace'"):
        canary.run()


def test_a_config_without_workspaces_uses_the_project_of_that_name(canary):
    del canary.document["workspaces"]
    canary.configure()
    assert canary.run().outcome == "passed"
