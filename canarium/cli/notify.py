import sys
from typing import TYPE_CHECKING

import click

from canarium.cli.options import config_option, json_option, load
from canarium.cli.other_configs import mention_other_config
from canarium.cli.tables import print_table, printable, when
from canarium.errors import ConfigError

if TYPE_CHECKING:
    from canarium.alerts.backlog import Backlog, KeptNotice
    from canarium.runner.assembly import Assembly

_ADVICE = {
    "waiting": "It is retried at each sweep.",
    "set_aside": "Later notices got through. Run `canarium notify retry` or `canarium notify dismiss`.",
    "muted": "It is sent when the mute ends.",
    "no_destination": "It is sent once [notify] has a URL for it.",
}


@click.group("notify")
@config_option
def command(config: str | None) -> None:
    """Send a test notice, or manage undelivered ones."""


@command.command("test")
@click.option("--dry-run", is_flag=True, help="Only show the routes; send nothing.")
@config_option
def test(dry_run: bool, config: str | None) -> None:
    """Send a test notice to each destination, and show what each route carries. Exits 0 if all took it."""
    from canarium.alerts.destinations import destinations
    from canarium.alerts.trial import describe_routes, send_trial
    from canarium.config.document import load_config

    loaded = load_config(config)
    if not (found := destinations(loaded)):
        raise ConfigError(loaded.problem("notify", "urls", message="add an Apprise URL to send notices to."))
    results = [] if dry_run else send_trial(loaded, found)
    for destination, sent in zip(found, results, strict=False):
        advice = "" if sent.delivered else f"  {sent}. Check its URL, and that the service is up."
        click.echo(
            f"{'delivered' if sent.delivered else 'failed':<10} destination {destination.label}{advice}"
        )
    if loaded.notify.routes or dry_run:
        click.echo("\n" * bool(results) + "\n".join(map(printable, describe_routes(loaded, found))))
    sys.exit(0 if all(sent.delivered for sent in results) else 1)


@command.command("list")
@json_option
@config_option
def list_(as_json: bool, config: str | None) -> None:
    """List the notices that have not reached every destination. Exits 0 if none is waiting or set aside."""
    kept = _backlog(assembly := load(config, scenarios=False))
    if as_json:
        click.echo(kept.model_dump_json(indent=2))
    elif kept.notices:
        rows = [(n.id, when(n.created_at), n.state, f"{n.title}. {_why(n)}") for n in kept.notices]
        print_table("Undelivered notices", ("ID", "Raised", "State", "Notice"), rows)
    else:
        click.echo("Every notice has been delivered.")
    if not as_json:
        _mention_others(assembly)
    sys.exit(1 if kept.undelivered else 0)


@command.command("retry")
@click.argument("ids", metavar="[ID]...", nargs=-1)
@config_option
def retry(ids: tuple[str, ...], config: str | None) -> None:
    """Send notices again that were set aside: these, or all. Exits 0 if none stays undelivered."""
    from canarium.alerts.backlog import revive
    from canarium.alerts.delivery import send_waiting

    assembly = load(config, scenarios=False)
    revive(assembly.config, assembly.store, _chosen(assembly, ids))
    left = send_waiting(assembly.config, assembly.store)
    click.echo(f"Notices still undelivered: {left}." if left else "No notice is undelivered.")
    sys.exit(1 if left else 0)


@command.command("dismiss")
@click.argument("ids", metavar="ID...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Every notice that `notify list` shows.")
@config_option
def dismiss(ids: tuple[str, ...], everything: bool, config: str | None) -> None:
    """Give up on notices, once you have read them in `notify list`."""
    from canarium.alerts import backlog

    if bool(ids) == everything:
        raise click.UsageError("Give the IDs that `canarium notify list` shows, or --all.")
    assembly = load(config, scenarios=False)
    backlog.dismiss(assembly.config, assembly.store, chosen := _chosen(assembly, ids))
    click.echo(f"Notices dismissed: {len(chosen)}.")


def _backlog(assembly: "Assembly") -> "Backlog":
    from canarium.alerts.backlog import backlog

    with assembly.store.read() as session:
        return backlog(assembly.config, session, assembly.store.now(), everything=True)


def _mention_others(assembly: "Assembly") -> None:
    from canarium.evidence.outbox import kept_for_others

    with assembly.store.read() as session:
        counts = kept_for_others(session)
    for name, count in counts.items():
        mention_other_config(name, f"{count} waiting in this store", "their scenarios")


def _chosen(assembly: "Assembly", ids: tuple[str, ...]) -> set[str]:
    known = {notice.id for notice in _backlog(assembly).notices}
    if unknown := [given for given in ids if given not in known]:
        raise ConfigError(
            f"There is no undelivered notice {unknown[0]!r}. `canarium notify list` has the IDs."
        )
    return set(ids) or known


def _why(notice: "KeptNotice") -> str:
    status = f", last with HTTP {notice.status}" if notice.status else ""
    return (f"Failed sends: {notice.failures}{status}. " if notice.failures else "") + _ADVICE[notice.state]
