"""Receivers that are slow or particular, health that must not be claimed, and trouble of Canarium's own."""

import resource
import time
from datetime import timedelta

from apprise.plugins.discord import NotifyDiscord
from apprise.plugins.pagerduty import PAGERDUTY_API_LOOKUP

from benchmarks.fault_campaign.counts import Count
from benchmarks.fault_campaign.drills.episode import BY_NAME, RECEIVER, drill
from benchmarks.fault_campaign.notices import Receiver
from benchmarks.fault_campaign.proxied.proxy import is_create
from benchmarks.fault_campaign.proxied.site import Site
from canarium import Agent
from canarium.fakes.notices import NoticeReceiver
from canarium.fakes.server import Response
from tests.support.shelf import Shelf

STORY = ["regression", "recovered"]


def _fail(e):
    with e.habit(lambda *_: Response(503)):
        return e.runs_to("failed")


def _break_and_mend(e):
    e.runs_to("passed")
    _fail(e)
    e.sweeps_to(0)
    e.runs_to("passed")


def _notify(e, *urls):
    e.harness.notify(*urls)
    e.load()


@drill(each=("with no [notify]", "with another [notify]"), spares=RECEIVER)
def second_config_in_the_folder(e, way):
    place = e.servers.place_for(e.scenario_id)
    other = Site(e.stack, e.harness.folder, e.scenario_id, place, 0, name="second")
    other.harness.document["workspaces"] = {"assistant": {"profiles": ["test"]}}
    if way == "with no [notify]":
        del other.harness.document["notify"]
    other.load()
    e.runs_to("passed")
    e.receiver.state = "down"
    _fail(e)
    other.harness.advance(seconds=(e.harness.now() - other.harness.now()).total_seconds())
    e.expect(not other.run().is_recovery, "the second config not to recover the first's regression")
    other.sweep()
    with Agent("assistant", config=other.harness.path):
        pass
    e.findings.add(other.judged())
    e.findings[Count.NOTICES] += [f"the second config got {title}" for title in other.receiver.titles]
    e.receiver.state = "up"
    e.runs_to("passed")


@drill(spares=RECEIVER, is_long=True)
def receiver_takes_6_seconds(e):
    e.receiver.state = "slow"
    _break_and_mend(e)


@drill()
def one_url_with_two_targets_and_one_refused(e):
    e.receiver.instead = lambda request: Response(403) if request.json()["topic"] == "dead" else None
    _notify(e, f"ntfy://{e.receiver.url.removeprefix('http://')}/dead/live?mode=private")
    _break_and_mend(e)


@drill(spares=RECEIVER)
def receiver_always_answers_400_to_one_notice(e):
    def refuses(request):
        if not refused and request.json()["title"].endswith("regression"):
            refused.append(request)
        return Response(400) if [request.body] == [each.body for each in refused] else None

    refused, e.receiver.instead = [], refuses
    with e.undisturbed():
        _break_and_mend(e)
    _break_and_mend(e)
    if e.harness.report().summary.set_aside_notices == 1:
        e.receiver.acknowledged.insert(0, refused[0].json())  # In sight, and so not lost.


@drill(BY_NAME, spares=RECEIVER, is_long=True)
def receiver_back_after_100_flapping_runs(e):
    e.runs_to("passed")
    e.receiver.state = "down"
    for _ in range(50):
        _fail(e)
        e.runs_to("passed")
    e.receiver.state = "up"
    e.sweeps_to(0)
    titles = e.receiver.titles
    e.expect(len(titles) == 1 and "summary of 100" in titles[0], f"one summary, and got {titles}")


@drill()
def private_authority_in_ssl_cert_file(e):
    for fake in (e.proxy, e.receiver):
        e.put_behind_tls(fake)
    e.set_environment(SSL_CERT_FILE=str(e.harness.folder / "ca.pem"))
    e.tool["url"] = e.tool["url"].replace("http:", "https:")
    _notify(e, e.receiver.secret_url.replace("json:", "jsons:"))
    _break_and_mend(e)


@drill(is_long=True)
def discord_limits_the_rate(e):
    discord, limits = e.stack.enter_context(Receiver()), iter([Response(429, b"", {"Retry-After": "55"})])
    discord.instead = lambda request: next(limits, None)
    NotifyDiscord.notify_url = (
        discord.url
    )  # For good, since a sender may still be asleep when the drill ends.
    _notify(e, e.receiver.secret_url, f"discord://{'1' * 18}/{'t' * 64}")
    e.runs_to("passed")
    began = time.monotonic()
    _fail(e)
    e.expect(time.monotonic() - began < 45, "the run not to wait for Discord")
    e.runs_to("passed")
    e.sweeps_to(0)
    got = [kind for notice in discord.notices for kind in STORY if f" {kind}" in str(notice)]
    e.expect(got == STORY, f"Discord to get each notice once, and it got {got}", Count.NOTICES)


@drill()
def pagerduty_gets_a_recovery(e):
    pagerduty = e.stack.enter_context(NoticeReceiver())
    PAGERDUTY_API_LOOKUP["us"] = pagerduty.url
    _notify(e, e.receiver.secret_url, "pagerduty://integration@key")
    _break_and_mend(e)
    actions, keys = ([event[key] for event in pagerduty.notices] for key in ("event_action", "dedup_key"))
    e.expect((actions, len(set(keys))) == (["trigger", "resolve"], 1), f"one resolved incident: {actions}")


@drill(
    each=("no scheduler starts", "it is only declared", "a pass is 400 days old", "a pass is a month ahead")
)
def not_healthy_when(e, way):
    harness = e.harness
    if way == "no scheduler starts":
        harness.configure(enabled=True)
    elif way == "it is only declared":
        (shelf := Shelf()).scenario = None
        (folder := harness.folder / "declared").mkdir()
        (harness := shelf.harness(folder)).run()
    else:
        e.runs_to("passed")
        e.expect(harness.report().summary.healthy, "health after a pass")
        harness.advance(days=400 if "old" in way else -30)
    e.expect(not harness.report().summary.healthy, "no claim of health")
    e.harness.advance(days=30)
    e.load()
    e.recovers()
    e.runs_to("passed")  # The hours that `recovers` skips may have held a scheduled run.
    e.expect(e.harness.report().summary.healthy, "health after the next pass")


@drill(each=("GET", "POST", "DELETE"), spares=RECEIVER, is_long=True)
def disk_fills_at_the_first(e, method):
    def fill_the_disk_of(process):
        def fill(request):
            if request.method == method and process.poll() is None:
                resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (0, 0))
                e.proxy.before_answering = lambda request: None

        e.proxy.before_answering = fill

    for _ in range(3):
        e.runs_to("passed")
    e.runs_to("skipped", **e.in_a_process(fill_the_disk_of))
    e.expect(e.kinds[:1] == ["trouble"], f"a trouble notice at the time, and got {e.kinds}", Count.NOTICES)
    e.recovers()
    e.expect("regression" not in e.kinds, "no regression", Count.BLAME)


@drill(each=(90, -90), is_long=True)
def clock_steps_during_a_run(e, seconds):
    def step(request):
        if is_create(request):
            e.harness.advance(seconds=seconds)
            settled.extend(e.harness.sweep().settled)

    e.runs_to("passed")
    settled, e.proxy.before_answering = [], step
    e.runs_to("passed")
    e.proxy.before_answering = lambda request: None
    e.findings[Count.BLAME] += [f"a sweep took the live run {run.run_id} for dead" for run in settled]


@drill()
def sweep_hangs_for_its_whole_budget(e):
    def hangs(request, server):
        if request.method != "DELETE" or request.path.removeprefix("/v1") not in stuck:
            return None
        e.wait(budget.total_seconds())
        e.harness.advance(seconds=budget.total_seconds())
        e.is_disturbed |= bool(e.proxy.struck)
        e.expect(not e.harness.report().summary.stale, "a run that is on time not to be stale")
        return Response(504)

    e.harness.configure(enabled=True, schedule="@daily", timeout=30)
    e.load()
    e.runs_to("passed")
    e.leave_an_item()
    stuck, budget = (
        set(e.items),
        timedelta(seconds=e.assembly.settings(e.scenario_id, "test").cleanup_timeout),
    )
    due = e.harness.report().scenarios
    due = next(scenario.next_due_at for scenario in due if scenario.selected)
    e.harness.advance(seconds=(due - e.harness.now()).total_seconds() + 55)
    with e.habit(hangs):
        e.runs_to("passed")
    e.recovers()
