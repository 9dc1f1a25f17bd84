import getpass
import json
import os
import sys
import textwrap
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from canarium.cli.options import config_option, json_option, load
from canarium.cli.tables import print_table, printable, when
from canarium.errors import CanariumError, ConfigError

if TYPE_CHECKING:
    from canarium.evidence.action_tables import IntentRow
    from canarium.runner.assembly import Assembly

_id_argument = click.argument("intent_id", metavar="ID")


@click.group("actions", invoke_without_command=True)
@click.option(
    "--all", "everything", is_flag=True, help="List the latest 100, settled or not, without payloads."
)
@click.option("--workspace", metavar="NAME", help="Only this workspace's.")
@json_option
@config_option
def command(everything: bool, workspace: str | None, as_json: bool, config: str | None) -> None:
    """Show the calls that are held or whose outcome is unknown, with their payloads."""
    if click.get_current_context().invoked_subcommand:
        return
    from canarium.actions.proposals import Caller
    from canarium.evidence.intents import IntentRecord, list_intents, recover_intents, unsettled

    assembly = load(config, scenarios=False)
    if workspace is not None:
        Caller.in_workspace(assembly.config, workspace)
    recover_intents(assembly.store)
    if everything:
        records = list_intents(assembly.store, workspace)
        if as_json:
            _print_json([record.model_dump(mode="json") for record in records])
            return
        cells = [
            (r.id, when(r.updated_at), r.workspace, r.action_id, r.status, r.error or "") for r in records
        ]
        print_table("Actions", ("ID", "Updated", "Workspace", "Action", "Status", "Error"), cells)
        return
    rows = [row for row in unsettled(assembly.store) if workspace in (None, row.workspace)]
    if as_json:
        _print_json(
            [IntentRecord.model_validate(r).model_dump(mode="json") | {"payload": _payload(r)} for r in rows]
        )
    else:
        click.echo("\n\n".join(map(_describe, rows)) or "No action is waiting.")


@command.command("approve")
@_id_argument
@config_option
def approve(intent_id: str, config: str | None) -> None:
    """Let a held call be made once, exactly as shown. A send is made now; exits 1 if it is not confirmed."""
    from canarium.actions.proposals import context_of

    assembly = load(config, scenarios=False)
    row = assembly.dispatcher.approvals.approve(intent_id, _operator())
    click.echo(_describe(row))
    # Only a receipt can be kept for the agent, so a call with any other result waits for the agent to ask.
    # So does one whose host gave it a context, which only that host can give again.
    if not row.provider or context_of(row.binding):
        click.echo(f"Approved. It is made when the agent asks for its outcome, until {when(row.expires_at)}.")
        return
    try:
        _send(assembly, row)
    except ConfigError as error:
        advice = (
            f"Approved, but it cannot be sent from here. The agent can send it until {when(row.expires_at)}."
        )
        raise CanariumError(f"{error}\n{advice}") from None


@command.command("deny")
@_id_argument
@config_option
def deny(intent_id: str, config: str | None) -> None:
    """Refuse a held call, or take back an approval that has not been used."""
    load(config, scenarios=False).dispatcher.approvals.deny(intent_id, _operator())
    click.echo(f"Denied {intent_id}.")


@command.command("resolve")
@_id_argument
@click.option("--sent/--not-sent", "happened", default=None, help="What you found on the service.")
@config_option
def resolve(intent_id: str, happened: bool | None, config: str | None) -> None:
    """Settle a call whose outcome is unknown, once you have looked. Nothing is sent."""
    if happened is None:
        raise click.UsageError("Say what you found on the service, with --sent or --not-sent.")
    row = load(config, scenarios=False).dispatcher.approvals.resolve(
        intent_id, _operator(), happened=happened
    )
    click.echo(f"Recorded {intent_id} as {row.status}.")


def _send(assembly: "Assembly", row: "IntentRow") -> None:
    from canarium.actions.proposals import Caller
    from canarium.actions.session import Session
    from canarium.alerts.delivery import deliver_notices
    from canarium.clients.deadline import Deadline
    from canarium.evidence.intents import IN_FLIGHT, IntentStatus

    caller = Caller.in_workspace(assembly.config, row.workspace)
    with Session(Deadline(assembly.config.guard.call_timeout)) as session:
        answer = assembly.dispatcher.resume(caller, session, row.id)
    assert answer.intent
    status = answer.intent.status
    if status is IntentStatus.CONFIRMED:
        click.echo(printable(f"Approved and sent. Receipt: {answer.intent.provider_receipt}"))
    elif status in (IntentStatus.APPROVED, *IN_FLIGHT) and not answer.error:
        click.echo("Approved. The agent is sending it.")
    else:
        click.echo(
            printable(f"Approved, but it is {status}. {answer.intent.error or answer.error or ''}"), err=True
        )
        with suppress(CanariumError):
            deliver_notices(assembly.config, assembly.store)
        sys.exit(1)


def _describe(row: "IntentRow") -> str:
    waiting = row.claimed_at is None
    facts = [
        ("workspace", row.workspace or f"none; canary run {row.tag}"),
        ("tool", row.tool),
        ("recipient", row.recipient),
        ("expires", when(row.expires_at) if waiting else None),
        *(("held as", reason) for reason in row.reasons),
        ("preview", row.preview),
        ("error", row.error),
    ]
    lines = [f"{row.id}  {row.status}  {row.action_id}", *(f"  {k + ':':11}{v}" for k, v in facts if v)]
    # JSON escapes the line breaks in a value, so no value can pose as another key or another action.
    payload = printable(json.dumps(_payload(row), indent=2, ensure_ascii=False), keep="\n")
    return "\n".join([*map(printable, lines), textwrap.indent(payload, "  ")])


def _payload(row: "IntentRow") -> object:
    return json.loads(row.payload or "null")


def _print_json(actions: object) -> None:
    click.echo(json.dumps({"actions": actions}, indent=2))


def _operator() -> str:
    try:
        return f"operator:{getpass.getuser()}"
    except (KeyError, OSError):  # A container's user may have no name.
        return f"operator:{os.getuid()}"
