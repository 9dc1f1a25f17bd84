"""One canary behind the proxy, run in this process on a clock that skips, and judged as it goes."""

import copy
import json
import logging
import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from random import Random

import yaml

from benchmarks.fault_campaign.counts import STRUCK, Count, Findings
from benchmarks.fault_campaign.leaks import Leaks
from benchmarks.fault_campaign.notices import Receiver, misdelivered
from benchmarks.fault_campaign.proxied.places import Place
from benchmarks.fault_campaign.proxied.proxy import Proxy, Rule, is_create, weather
from benchmarks.fault_campaign.proxied.tampering import TAMPERINGS
from canarium.evidence.runs import RunRecord
from canarium.runner.leftovers import forget_leftovers, list_leftovers
from canarium.runner.lifecycle import RunOptions, run_scenario
from canarium.runner.sweep import SweepOptions, Swept, sweep
from canarium.testing import Harness

CALM_ROUNDS = 10
"""Time for a held request to land, for `settle` to pass, and for the runs that it waits for."""

_SCENARIOS = yaml.safe_load(Path(__file__).with_name("scenarios.yaml").read_text())["scenarios"]
_ANY_SPELLING = re.compile(r"cnr[0-9a-f]{24}(?![0-9a-z])", re.IGNORECASE)


class Site(logging.Handler):
    def __init__(
        self,
        stack: ExitStack,
        folder: Path,
        scenario_id,
        place: Place,
        seed,
        *,
        is_bounded=True,
        name="canarium",
    ):
        """`name` is the config's. Sites of different names can share a folder."""
        super().__init__()
        folder.mkdir(exist_ok=True)
        self.scenario_id, self.place, self.random = scenario_id, place, Random(f"{seed} {scenario_id}")
        self.findings, self.figures, self.runs = Findings(), defaultdict(Counter), []
        self.figures[STRUCK].update({each.name: 0 for each in TAMPERINGS})
        self.proxy = stack.enter_context(Proxy(place, self.random, self.wait, is_bounded=is_bounded))
        self.receiver = stack.enter_context(Receiver())
        self.leaks = Leaks([place.secret])
        self.scenario = copy.deepcopy(_SCENARIOS.get(scenario_id))
        """As in its YAML file, or None if it is built in. `load` saves it."""
        self.scenario_file = folder / f"{name}.yaml"
        table, settings = place.config(self.proxy.url)
        settings |= {"scenario_files": [self.scenario_file.name]} if self.scenario else {}
        # A harness writes canarium.toml at once, which may be another site's.
        (draft := folder / f"{name}-draft").mkdir()
        self.harness = Harness(draft, scenario_id, table, cleanup_attempts=2, **settings).skip_pauses()
        self.harness.folder, self.harness.path = folder, folder / f"{name}.toml"
        self.harness.notify(self.receiver.secret_url)
        self._loaded = stack.enter_context(ExitStack())
        self._options = {"progress": self.harness, "timer": self.harness._timer}
        self._story, self._told = deque(maxlen=400), set()
        self.load()
        for title in ("Theirs", "cnr0", "Canary"):
            self.proxy.add_stranger(title)

    @property
    def tampered(self) -> int:
        return self.figures["runs"]["tampered with"]

    @property
    def items(self) -> dict[str, str]:
        """The tag of each item on the server that is no stranger's."""
        return self._ours(self.proxy.items)

    @property
    def seconds(self) -> float:
        """By the clock that skips pauses."""
        return self.harness._timer.now()

    def wait(self, seconds: float):
        self.harness._timer.wait(None, seconds)

    def load(self, rewrite: Callable[[str], str] = str):
        """Save the config and the scenario, and take them up. `rewrite` changes the scenario's text."""
        if self.scenario:
            document = {"schema_version": 1, "scenarios": {self.scenario_id: self.scenario}}
            self.scenario_file.write_text(rewrite(json.dumps(document, indent=1)))
        self.harness.configure()
        self._loaded.close()
        self.assembly = self._loaded.enter_context(self.harness.assembly())
        (self._plan,) = self.assembly.plans()

    def emit(self, record):
        self.leaks.search("the log", f"{self.format(record)} {vars(record)}".encode())

    @contextmanager
    def reading_the_log(self):
        logging.root.setLevel(logging.INFO)  # As in a host program. Libraries' records count too.
        logging.root.addHandler(self)
        try:
            yield
        finally:
            logging.root.removeHandler(self)

    def storm(self, rounds: int):
        with self.reading_the_log():
            if not self.runs:
                self.run()  # The first run learns how the server says "none".
            for _ in range(rounds):
                if self.random.random() < 0.15:
                    self.receiver.state = self.random.choice(["up", "up", "up", "down", "mute"])
                self.run(weather(self.random))
                if self.random.random() < 0.2:
                    self.sweep(weather(self.random))
            self.calm(at_least=CALM_ROUNDS)

    def calm(self, *, at_least: int):
        """Runs without tampering, and then the operator clears what is still on record."""
        self.receiver.state = "up"
        for done in range(CALM_ROUNDS):
            if done >= at_least and not (self.proxy.holds_requests or self._unrecorded(of_twins=True)):
                break
            self.run()
        self.sweep()
        self._check_record(of_twins=True)
        self._clear_by_hand()
        self.leaks.search_folder(self.harness.folder / ".canarium")

    def judged(self) -> Findings:
        found = Findings()
        found.add(self.findings)
        found[Count.NOTICES] += (
            f"{self.harness.folder.name}: {text}"
            for text in misdelivered(self.receiver, self.scenario_id, self.runs)
        )
        self.leaks.search("a notice", b"".join(request.body for request in self.receiver.requests))
        found[Count.SECRETS] += (
            f"{self.harness.folder.name}: {place}" for place in sorted(self.leaks.places)
        )
        return found

    def run(self, rules: Sequence[Rule] = (), perform: Callable[[], RunRecord] | None = None) -> RunRecord:
        """`perform` makes the run in some other way than in this process."""
        proxy = self.proxy
        proxy.begin([])
        proxy.end_round()
        self._note("between rounds")
        proxy.begin(rules, is_in_a_run=True)
        run = perform() if perform else run_scenario(self.assembly, self._plan, RunOptions(**self._options))
        self._note(f"run of {proxy.tag}: {run.outcome} {run.error_class} {run.hint}")
        self.runs.append(run)
        self._tally(run, rules)
        if run.outcome == "passed" and (lack := self._lack()):
            self.find(Count.FALSE_PASSES, proxy.tag or run.run_id, f"passed, but {lack}")
        if run.error_class == "InternalError" or (run.outcome == "skipped" and not perform):
            self.find(Count.IRREGULARITIES, run.run_id, f"ended {run.outcome}, {run.error_class}")
        creates = Counter(each.path for each in proxy.requests if is_create(each))
        del creates["/moved"]  # CalDAV has a client repeat a PUT where a redirect says.
        if max(creates.values(), default=0) > 1:
            self.find(Count.WRITES, proxy.tag, "was sent twice")
        self._check_record()
        self.harness.advance(minutes=15)
        return run

    def sweep(self, rules: Sequence[Rule] = ()) -> Swept:
        self.proxy.begin(rules)
        swept = sweep(self.assembly, SweepOptions(backs_off=False, **self._options))
        self._note("sweep")
        self.figures["other"]["sweeps"] += 1
        self._check_record()
        return swept

    def find(self, count: Count, what: str, text: str):
        if (count, what) not in self._told:
            self._told.add((count, what))
            self.findings[count].append(f"{self.harness.folder.name}: {what} {text}")
            self._write_story(f"{count}: {what} {text}", what if _ANY_SPELLING.fullmatch(what) else "")

    def _note(self, ending: str):
        with self.proxy.lock:
            self._story.append("\n".join([*self.proxy.transcript, f"^ {ending}"]))
            self.figures["other"]["requests"] += len(self.proxy.requests)
            while self.proxy.harmed:
                self.find(Count.STRANGERS, self.proxy.harmed.pop(), "and is gone or changed")
        self.leaks.search("--verbose", "\n".join(self.harness.details).encode(), may_quote_provider=True)
        self.harness.details.clear()

    def _tally(self, run, rules):
        figures, struck = self.figures, self.proxy.struck
        figures["runs"]["tampered with" if struck else "in calm" if not rules else "that no rule struck"] += 1
        if struck:
            figures["tampered runs by scenario"][self.scenario_id] += 1
            figures["tampered runs by outcome"][run.outcome.value] += 1
            figures["tampered runs by kinds of tampering met"][str(min(len(struck), 4))] += 1
            figures[STRUCK].update(struck.keys())

    def _ours(self, items: dict[str, str]) -> dict[str, str]:
        """The tag of each item that is no stranger's."""
        found = {path: _ANY_SPELLING.search(path + " " + text) for path, text in items.items()}
        return {path: tag[0].lower() for path, tag in found.items() if tag}

    def _lack(self) -> str | None:
        """What the server did not see of a whole round trip."""
        proxy = self.proxy
        if self.scenario and self.scenario.get("read_only"):
            return None if proxy.reached_the_server else "the server was never asked"
        whole = [p for p, text in proxy.ever_held.items() if proxy.tag in text and "Altered" not in text]
        whole = [path for path in whole if self._ours({path: proxy.ever_held[path]})]
        if not all(any(path.startswith(kind) for path in whole) for kind in self.place.kinds):
            return "the server never held the item as it was sent"
        if any(tag == proxy.tag and p not in proxy.late_twins for p, tag in self._ours(proxy.items).items()):
            return "the item is still there"
        return None

    def _unrecorded(self, *, of_twins: bool) -> set[str]:
        """Nobody can know of a twin that came late until a later run has looked."""
        proxy, ours = self.proxy, self.items
        if proxy.denied_a_read:  # Nor of an item that was stored though refused, while looks are refused too.
            proxy.late_twins |= {path for path, tag in ours.items() if tag in proxy.refused}
        tags = {tag for path, tag in ours.items() if of_twins or path not in proxy.late_twins}
        return tags and tags - {leftover.tag for leftover in list_leftovers(self.assembly)}

    def _check_record(self, *, of_twins=False):
        for tag in self._unrecorded(of_twins=of_twins):
            self.find(Count.ARTIFACTS, tag, "is on the server and not on record")

    def _clear_by_hand(self):
        ours = self.items
        for leftover in list_leftovers(self.assembly):
            what = "an item" if leftover.tag in ours.values() else "no item"
            self.figures["left to the operator"][f"{what}: {(leftover.hint or '')[:60]}"] += 1
            self._write_story(f"by hand {leftover.tag}", leftover.tag)
            forget_leftovers(self.assembly, leftover.id)
        for path in ours:
            self.proxy.remove(path)

    def _write_story(self, title: str, word: str):
        parts = [part for part in self._story if word in part or part is self._story[-1]]
        with (self.harness.folder / "stories.txt").open("a") as file:
            print(f"=== {title}", *parts, sep="\n", file=file)
