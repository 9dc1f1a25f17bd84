"""On Prefect's process worker each flow reads the config anew, and there is no last good one to notify by."""

import pytest

from canarium.errors import ConfigError
from canarium.flows.hosting import current_host, end_config_trouble

pytestmark = pytest.mark.slow

GOOD = """[canary]
name = "shop"
target_profile = "test"

[profiles.test]

  [[notify.routes]]  # Our own.
match = {kind = "trouble"}
urls = [
  "URL",
]

[server]
port = 8484
"""
BEGAN, ENDED = "Canarium: config trouble", "Canarium: config trouble ended"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("good", "bad", "at_once"),
    [
        ('"test"', "test", [BEGAN]),
        ('"test"', '"tset"', [BEGAN]),
        ('"test"', '"${env:CANARIUM_NO_SUCH_VARIABLE}"', [BEGAN]),
        ("[server]", "[server", [BEGAN]),
        ("[profiles.test]", "<<<<<<< HEAD", [BEGAN]),
        ('"shop"', "shop", [BEGAN]),
        ("[canary]", "[canry]", [BEGAN]),
        ('name = "shop"', "name = \nnmae = 1", [BEGAN]),
        ("[canary]", "canary]", [BEGAN]),
        ('"trouble"}', '"trouble"', []),
    ],
)
def test_it_is_told_at_once_unless_the_mistake_is_in_notify(
    tmp_path, receiver, monkeypatch, good, bad, at_once, newline
):
    monkeypatch.setenv("CANARIUM_CONFIG", str(path := tmp_path / "canarium.toml"))
    text = GOOD.replace("URL", receiver.apprise_url)
    path.write_text(text.replace(good, bad), newline=newline)
    for _ in range(2):
        with pytest.raises(ConfigError), current_host():
            pass
    assert receiver.titles == at_once
    path.write_text(text)
    with current_host() as host:
        end_config_trouble(host.assembly)
    assert receiver.titles == [BEGAN, ENDED] and str(path) in receiver.notices[0]["message"]


def test_it_is_sent_after_the_mend_if_the_receiver_was_down_till_later(tmp_path, receiver, monkeypatch):
    monkeypatch.setenv("CANARIUM_CONFIG", str(path := tmp_path / "canarium.toml"))
    path.write_text((text := GOOD.replace("URL", receiver.apprise_url)) + "[")
    receiver.down = True
    with pytest.raises(ConfigError), current_host():
        pass
    path.write_text(text)
    for receiver.down in (True, False):
        with current_host() as host:
            end_config_trouble(host.assembly)
    assert receiver.titles == [BEGAN, ENDED]
