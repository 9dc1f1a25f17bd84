import pytest

from canarium.config.document import RunSettings
from canarium.errors import ConfigError
from canarium.runner.assembly import Assembly
from tests.support.shelf import Shelf

CLEAN = """\
[canary]
target_profile = "external-canary"
scenario_ids = ["calendar.round.trip"]
calendar_name = "Café"
timeout = "2m"

[canary.scenarios."calendar.round.trip"]
schedule = "*/15 * * * *"

[profiles.external-canary]
tools = ["dav.main"]

[tools."dav.main"]
type = "caldav"
url = "https://dav.example.org/"
username = "canary"
password = "marked-secret"
"""


@pytest.fixture
def load(tmp_path):
    def load(text):
        path = tmp_path / "canarium.toml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return Assembly.load(path)

    return load


@pytest.mark.parametrize(
    "text", [CLEAN, "\ufeff" + CLEAN, CLEAN.replace("\n", "\r\n"), CLEAN.replace("\n", "\n\n")]
)
def test_a_file_reads_the_same_however_it_was_saved(load, text):
    (plan,) = load(text).plans()
    assert (plan.settings.calendar_name, plan.tools) == ("Café", ("dav.main",))
    assert (plan.run_settings.schedule, plan.run_settings.timeout, plan.run_settings.settle) == (
        "*/15 * * * *",
        120,
        3600,
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("calendar_name", "calender_name", "Did you mean 'calendar_name'"),
        ("schedule", "shedule", "Did you mean 'schedule'"),
        ("username", "user_name", "Did you mean 'username'"),
        ("username =", "scenario_files = []\nusername =", "Move it to the [canary] table"),
        ("[canary]", "scenario_ids = []\n[canary]", "Move it to the [canary] table"),
        ("[profiles.", "[profile.", "Did you mean 'profiles'"),
        ('["calendar.round.trip"]', '["calendar.roundtrip"]', "Did you mean 'calendar.round.trip'"),
        ('"caldav"', '"CalDAV"', "Did you mean 'caldav'"),
        ('= "external-canary"', '= "external_canary"', "Did you mean 'external-canary'"),
        ('[tools."dav.main"]', "[tools.dav.main]", "quotes"),
        ('."calendar.round.trip"]', ".calendar.round.trip]", "quotes"),
        ('calendar_name = "Café"', "", "canary.calendar_name: this key is required"),
        ('target_profile = "external-canary"', "", "canary.target_profile"),
        ('tools = ["dav.main"]', "", "needs a tool of type 'caldav'"),
        ('"2m"', '"soon"', "canary.timeout: write a duration"),
        ("*/15 * * * *", "0 0 30 2 *", "a day that the month has"),
        ("*/15 * * * *", "0 5 * * 5L", "Prefect cannot"),
        ('timeout = "2m"', 'timezone = "../Mars"', "IANA"),
        ("https://dav", "https://user:marked-secret@dav", "out of the address"),
        ("https://dav", "dav", "full address"),
        ('"marked-secret"', '"${env:CANARIUM_TEST_UNSET}"', "CANARIUM_TEST_UNSET is unset"),
        ('"marked-secret"', '"${file:absent}"', "absent must be a readable"),
        ('"marked-secret"', "marked-secret", "line 17"),
        ('"marked-secret"', "“marked-secret”", "straight quotes"),
        (' "marked-secret"', '\xa0"marked-secret"', "no-break spaces"),
        ("[canary]", "```toml\n[canary]", "code fence"),
        ("marked-secret", "${DAV_PASSWORD}", "write ${env:DAV_PASSWORD}"),
        ("marked-secret", "${ENV:DAV_PASSWORD}", "write ${env:DAV_PASSWORD}"),
        ("marked-secret", "${{ env.DAV_PASSWORD }}", "write ${env:DAV_PASSWORD}"),
        ('["calendar.round.trip"]', '"calendar.round.trip"', "scenario_ids: write a list in square brackets"),
        ("[profiles.external-canary]", "[profiles]", "profiles.tools: write a table"),
        ('"marked-secret"', '["marked-secret"]', 'tools."dav.main".password'),
        ('"marked-secret"', "[" * 5000 + "]" * 5000, "nested too deeply"),
        ("[canary]", "#" * 2**20 + "\n[canary]", "larger than 1 MiB"),
    ],
    ids=lambda value: value[:25],
)
def test_a_mistake_is_named_with_its_file_and_no_secret(load, old, new, message):
    with pytest.raises(ConfigError) as error:
        load(CLEAN.replace(old, new)).plans()
    assert message in str(error.value)
    assert "canarium.toml" in str(error.value)
    assert "marked-secret" not in str(error.value)


def test_another_encoding_is_named(load):
    with pytest.raises(ConfigError, match="not UTF-8"):
        load(CLEAN.encode("cp1252"))


def test_references_are_filled_once_from_beside_the_file(load, tmp_path, monkeypatch):
    monkeypatch.setenv("WHO", "${file:password}")
    (tmp_path / "password").write_bytes(b"\xef\xbb\xbfsecret \r\n")
    text = CLEAN.replace("marked-secret", "${file:password}").replace('"canary"', '"${env:WHO}"')
    tool = load(text).tools["dav.main"]
    assert (tool.username, tool.password.get_secret_value()) == ("${file:password}", "secret ")


def test_a_secret_that_no_selected_scenario_needs_stops_only_check(load):
    assembly = load(CLEAN + '[server]\ntoken = "${env:CANARIUM_TEST_UNSET}"\n')
    assert assembly.plans()
    with pytest.raises(ConfigError, match=r"server\.token"):
        assembly.check()


def test_with_two_tools_of_a_type_the_scenario_must_choose(load):
    second = CLEAN[CLEAN.index("[tools.") :].replace("dav.main", "spare")
    text = CLEAN.replace('["dav.main"]', '["dav.main", "spare"]') + second
    with pytest.raises(ConfigError, match="`tool` key"):
        load(text).plans()
    assert load(text.replace("schedule =", 'tool = "spare"\nschedule =')).plans()[0].tools == ("spare",)


def test_an_unselected_scenario_does_not_run(load):
    with pytest.raises(ConfigError, match="not selected"):
        load(CLEAN.replace('["calendar.round.trip"]', "[]")).plans(["calendar.round.trip"])


@pytest.mark.parametrize("text", [5400, "5400", "90m", "1h30m", "1.5 h", "90 minutes", "1 Hour 30 min"])
def test_durations_have_many_spellings(text):
    assert RunSettings(timeout=text).timeout == 5400


@pytest.mark.parametrize("form", ["{} = 1", "[{}]", "[[ {} ]]", "a = {{{} = 1}}", "a = [{{b = 1, {} = 1}}]"])
@pytest.mark.parametrize("part", ["a", '"a"', " 'a' "])
def test_a_huge_dotted_key_is_refused_unparsed(load, form, part):
    with pytest.raises(ConfigError, match="line 2: a dotted key"):
        load("\n" + form.format(".".join([part] * 20_000)))


def test_a_file_without_an_end_is_refused(load):
    with pytest.raises(ConfigError, match="larger than 1 MiB"):
        Assembly.load("/dev/zero")
    with pytest.raises(ConfigError, match="/dev/zero must be a readable UTF-8 file of at most 1 MiB"):
        load('[canary]\nname = "${file:/dev/zero}"')


def test_the_state_can_live_outside_the_configs_folder(tmp_path, monkeypatch):
    (folder := tmp_path / "config").mkdir()
    monkeypatch.setenv("CANARIUM_STATE_DIR", str(tmp_path / "var" / "state"))
    assert Shelf().harness(folder).run().outcome == "passed"
    assert [path.name for path in folder.iterdir()] == ["canarium.toml"]
    assert (tmp_path / "var" / "state" / "canarium.db").exists()


def test_a_state_folder_with_other_uses_keeps_its_permissions(tmp_path, monkeypatch):
    (shared := tmp_path / "shared").mkdir()
    shared.chmod(0o755)
    (shared / "notes.txt").touch()
    monkeypatch.setenv("CANARIUM_STATE_DIR", str(shared))
    Shelf().harness(tmp_path).run()
    assert [path.stat().st_mode & 0o777 for path in (shared, shared / "canarium.db")] == [0o755, 0o600]
    assert not (shared / ".gitignore").exists()


@pytest.mark.parametrize("line", ['name = "${file:~no-such-user/x}"', 'scenario_files = ["~no-such-user/x"]'])
def test_an_unknown_users_home_is_a_missing_file(tmp_path, line):
    (path := tmp_path / "canarium.toml").write_text(f"[canary]\n{line}")
    with pytest.raises(ConfigError, match="no-such-user"):
        Assembly.load(path).check()
