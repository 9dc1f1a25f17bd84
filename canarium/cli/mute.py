import json
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from canarium.cli.options import config_option, json_option, load
from canarium.cli.tables import print_table, when

if TYPE_CHECKING:
    from canarium.evidence.mutes import Mute


def _seconds(_context: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    from pydantic import TypeAdapter, ValidationError

    from canarium.config.settings import Duration

    if text is None:
        return None
    with suppress(ValidationError):
        seconds: float = TypeAdapter(Duration).validate_python(text)
        # A bare `--for 2`, meant as hours, would be over in two seconds.
        if seconds and text.strip()[-1].isalpha():
            return seconds
    raise click.BadParameter('write how long, with its unit, such as "30m", "2h" or "3d".')


def named(mute: "Mute") -> str:
    return f"{mute.pattern} on {mute.profile or 'every target'}"


@click.command("mute")
@click.argument("pattern", required=False)
@click.option("--for", "seconds", metavar="DURATION", callback=_seconds, help="How long, such as 2h.")
@click.option("--profile", metavar="P", help="Only on this target.")
@click.option("--reason", default="", help="Why, for whoever sees the mute.")
@json_option
@config_option
def command(
    pattern: str | None,
    seconds: float | None,
    profile: str | None,
    reason: str,
    as_json: bool,
    config: str | None,
) -> None:
    """Hold back the notices of the scenarios that match PATTERN, such as 'tracker.*'. Runs go on.

    Without PATTERN, list the mutes.
    """
    from canarium.alerts.muting import covered, list_mutes, mute

    if pattern is None and (seconds or profile or reason):
        raise click.UsageError("Name a scenario, or a pattern in quotes; '*' mutes them all.")
    if pattern is not None and not seconds:
        raise click.UsageError("Every mute has an end. Add one, such as --for 2h.")
    assembly = load(config)
    if pattern is not None and seconds:
        profile = None if profile is None else assembly.target(profile)
        mutes = [mute(assembly.config, assembly.store, pattern, seconds, profile, reason)]
    else:
        mutes = list_mutes(assembly.store)
    if as_json:
        click.echo(json.dumps({"mutes": [each.model_dump(mode="json") for each in mutes]}, indent=2))
    elif pattern is not None:
        count = len({name for name, _ in covered(assembly.config, mutes[0])})
        click.echo(
            f"Muted {named(mutes[0])} until {when(mutes[0].until)}: {count} scenario{'s' * (count > 1)}."
        )
    elif mutes:
        rows = [(each.pattern, each.profile or "*", when(each.until), each.reason) for each in mutes]
        print_table("Mutes", ("Pattern", "Profile", "Until", "Reason"), rows)
    else:
        click.echo("Nothing is muted.")
