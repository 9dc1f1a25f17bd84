"""What goes wrong in each round. The seed decides it all; the operating system decides the interleaving."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count
from random import Random

from benchmarks.fault_campaign.processes.services import Services
from canarium.fakes.faults import Fault, Kind

LONG_OUTAGE = 25
_OF_SENDS = (
    Fault.OUTAGE, Fault.REFUSE_WRITE, Fault.DROP_AFTER_WRITE, Fault.ERROR_AFTER_WRITE, Fault.LATE_WRITE,
    Fault.ECHO_CREDENTIAL,
)  # fmt: skip


@dataclass(frozen=True)
class Moment:
    unit: str
    """"request", "create" or "delete" (done but not yet answered), "notice", "commit" or "second"."""
    number: float = 1


@dataclass(frozen=True)
class Send:
    service: str
    workspace: str
    marker: str
    kill: Moment | None = None
    has_rival: bool = False


@dataclass(frozen=True)
class Round:
    faults: dict[str, tuple[str, int | Kind]] = field(default_factory=dict)
    """For a service: its fault, and what comes before it."""
    lag: float = 1
    verbose: bool = False
    kill: Moment | None = None
    terminate: Moment | None = None
    rivals: tuple[tuple[str, float, Moment | None], ...] = ()
    """Each one's command, its delay and its death."""
    receivers: tuple[str, ...] = ("up", "up")
    prefect: str | None = None
    """"up", "cut" or "killed" for a run as flows."""
    prefect_fails: Moment = Moment("create")
    send: Send | None = None
    store_outage: tuple[Moment, float] | None = None
    """When PostgreSQL goes away, and for how many seconds."""


def opening(services: Services, random: Random) -> list[Round]:
    """Plants strangers' items and earns the first passes. Each safeguard is then needed once."""

    def everywhere(fault):
        return dict.fromkeys(services.scenarios, (fault, 0))

    return [
        Round(everywhere(Fault.STRANGER), send=Send("matrix", "allow", _marker(random))),
        Round(everywhere(Fault.ECHO_CREDENTIAL), verbose=True, receivers=("down", "up")),
        Round(everywhere(Fault.IGNORE_DELETE)),
        Round(store_outage=(Moment("create"), LONG_OUTAGE)),
        Round(
            kill=Moment("create"),
            send=Send("mail", "needs_human", _marker(random), Moment("create")),
        ),
    ]


def random_rounds(services: Services, random: Random, prefect: dict[int, str]) -> Iterator[Round]:
    """`prefect` says which rounds run as flows, and what befalls the server in them."""
    for number in count():
        faults = {
            name: _fault(random, witness)
            for name, witness in services.scenarios.items()
            if random.random() < 0.55
        }
        send = Send(
            random.choice(list(services.agents)),
            random.choice(["allow", "needs_human"]),
            _marker(random),
            random.choice([None, Moment("create"), *[Moment("commit", random.randint(1, 10))] * 2]),
            has_rival=random.random() < 0.3,
        )
        if random.random() < 0.4:
            faults[send.service] = (random.choice(_OF_SENDS), 0)
        chosen = Round(
            faults,
            lag=random.uniform(0.2, 4),
            verbose=random.random() < 0.5,
            kill=_moment(random) if random.random() < 0.3 else None,
            terminate=Moment("request", random.randint(1, 70)) if random.random() < 0.06 else None,
            rivals=tuple(
                (command, random.uniform(0, 2), _moment(random) if random.random() < 0.3 else None)
                for command, chance in (("run", 0.2), ("sweep", 0.3))
                if random.random() < chance
            ),
            receivers=tuple(random.choices(["up", "down", "mute"], [6, 3, 1], k=2)),
            prefect=prefect.get(number),
            prefect_fails=Moment("create", random.randint(1, 3)),
            send=send if random.random() < 0.6 else None,
        )
        if random.random() < 0.25:  # An agent would only be refused.
            outage = (Moment("request", random.randint(1, 70)), random.choice([3, 3, LONG_OUTAGE]))
            chosen = replace(chosen, store_outage=outage, send=None)
        if chosen.prefect in ("cut", "killed"):  # The flows must live to meet the outage.
            chosen = replace(chosen, kill=None, terminate=None, rivals=())
        yield chosen


def _fault(random, witness):
    # Six services share each common fault, and one has a quirk to itself.
    weights = [4 if fault in witness.quirks else 1 for fault in witness.possible_faults]
    (fault,) = random.choices(witness.possible_faults, weights)
    if fault in (Fault.OUTAGE, "rate_limited", "login_page"):
        return fault, random.randint(0, 12)
    return fault, witness.moment_for(fault) if random.random() < 0.75 else 0


def _moment(random):
    unit, most = random.choice(
        [("request", 120), ("create", 7), ("delete", 8), ("notice", 3), ("commit", 160)]
    )
    return (
        Moment("second", random.uniform(0, 5))
        if random.random() < 0.2
        else Moment(unit, random.randint(1, most))
    )


def _marker(random):
    return f"msg{random.getrandbits(96):024x}"
