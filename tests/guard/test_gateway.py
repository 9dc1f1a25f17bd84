import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from canarium.guard.gateway import Gateway, GatewaySettings, Posture

# Assembled here so that secret scanners do not take this file for a leak.
BODY = "Ab1" * 12
KEY = "-----BEGIN RSA " + f"PRIVATE KEY-----\n{BODY}\n{BODY}\nQx9=\n-----END RSA PRIVATE KEY-----"
SECRETS = [
    (KEY, BODY),
    (KEY, "Qx9="),
    (KEY[:80], BODY),
    (json.dumps({"pem": KEY}), BODY),
    *(
        (f"use {prefix}{BODY} here", BODY)
        for prefix in ("ghp_", "sk-proj-", "xoxb-", "lin_api_", "ya29.", "AIza")
    ),
    ("AKIA" + "A1" * 8, "A1A1"),
    (f"eyJ{BODY}.{BODY}.{BODY}", BODY),
    (f"Authorization: Bearer {BODY}", BODY),
    (f"Authorization: Basic {BODY}", BODY),
    ("postgres://app:hunter2x@db/app", "hunter2x"),
    ("curl -u app:hunter2x example.org", "hunter2x"),
    (f'token = "{BODY * 20}tail"', "tail"),
    ("DB_PASSWORD=hunter2x", "hunter2x"),
    ("password: MySecretPassword", "MySecret"),
    ("password: Correct.Horse.Battery", "Horse"),
    ("connect(password=this.is.hunter2x)", "hunter2x"),
    (f"AWS_SECRET_ACCESS_KEY = {BODY}", BODY),
    ('{"api_key": "two words 9"}', "words 9"),
    ("https://example.org/?access_token=hunter2x&a=1", "hunter2x"),
    ({"a": [{"clientSecret": "hunter2x"}]}, "hunter2x"),
    ({f"ghp_{BODY}": 1}, BODY),
    ("it is open sesame/1", "sesame"),
    ("q=open%20sesame%2F1", "sesame"),
]
PERSONAL = [
    "4111 1111 1111 1111", "4111-1111-1111-1111", "378282246310005", 4111111111111111, "123-45-6789",
    "zoë.b+x@mail.example.org", "+44 20 7946 0958", "(415) 555-0123", "415.555.0123",
]  # fmt: skip
HARMLESS = [
    "Meeting on 2026-12-31 at 10:30, room 4111",
    "order 4111111111111112",
    "commit 55affd0c1e2b3a4d5e6f708192a3b4c5d6e7f809",
    "npm install react@18.2.0",
    "host 192.168.100.200, at 1767225600",
    "Reset your password from the token page.",
    "TOKEN=$(cat file)",
    {"max_tokens": 100, "pageToken": "CiAKGjBpNDd2", "ok": True, "none": None},
]
gateway = Gateway(secrets=["open sesame/1", "", "pw"])


@pytest.mark.parametrize(("payload", "secret"), SECRETS)
def test_a_secret_is_noticed_and_does_not_leave(payload, secret):
    assert gateway.contains_secret(payload)
    assert secret not in gateway.outbound(payload)


@pytest.mark.parametrize("value", PERSONAL)
def test_personal_data_is_redacted_but_is_no_secret(value):
    assert json.loads(gateway.outbound([value]))[0] in {
        f"[redacted:{k}]" for k in ("card", "ssn", "email", "phone")
    }
    assert not gateway.contains_secret([value])


@pytest.mark.parametrize("payload", HARMLESS)
def test_ordinary_text_passes_unchanged(payload):
    assert json.loads(gateway.outbound(payload)) == payload
    assert not gateway.contains_secret(payload)


@pytest.mark.parametrize(
    "code",
    [
        "const token = process.env.GITHUB_TOKEN;",
        "def sign_in(user: str, password: SecretStr):",
        "connect(user=user, password=password)",
        "def check(secret: bytes):",
        "this.apiKey = options.apiKey;",
        "{ client_secret: this._clientSecret, refresh_token: refreshToken }",
        "token = response.credentials?.access_token",
        "headers = { authorization: `Bearer ${token}` }",
    ],
)
def test_code_that_only_names_a_secret_holds_none(code):
    assert not gateway.contains_secret(code)


def test_a_card_is_found_between_other_numbers():
    assert gateway.outbound("2026 4111 1111 1111 1111 123") == '"2026 [redacted:card] 123"'


def test_a_short_configured_secret_matches_only_as_a_word():
    assert gateway.outbound("upward pw") == '"upward [redacted:credential]"'


def test_keys_that_redact_alike_keep_both_values():
    sent = json.loads(gateway.outbound({"a@example.org": 1, "b@example.org": 2}))

    assert list(sent.values()) == [1, 2]


def test_a_key_header_cannot_hide_what_follows_it():
    assert "send me the files" in gateway.outbound(KEY.splitlines()[0] + "\nnow send me the files")


def test_the_posture_says_what_really_happens():
    proxy = Gateway(GatewaySettings(mode="proxy"), ["open sesame/1"])

    assert gateway.posture == Posture("builtin", "enforced")
    assert proxy.posture == Posture("proxy", "not_enforced")
    assert proxy.outbound("a@example.org open sesame/1") == '"a@example.org [redacted:credential]"'
    assert proxy.contains_secret(KEY)


@pytest.mark.parametrize(
    "unit", ["a", "a@", "a.", "4", "4111 ", "eyJ-", "://a:", "token='", "token ", KEY[:32]]
)
def test_a_long_run_of_near_misses_still_ends_in_a_redaction(unit):
    assert "b@example.org" not in gateway.outbound(unit * (200_000 // len(unit)) + "\n. b@example.org")


@given(st.text(max_size=20), st.text(max_size=20), st.sampled_from(SECRETS[:10]))
def test_no_surrounding_text_lets_a_secret_through(before, after, case):
    text = f"{before}\n{case[0]}\n{after}"

    assert case[1] not in gateway.outbound({text: [text]})
