import json
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from canarium.cli.options import config_option, json_option, load, profile_option
from canarium.cli.other_configs import mention_other_config
from canarium.cli.tables import print_table, printable, when

if TYPE_CHECKING:
    from canarium.evidence.leftovers import LeftoverRecord
    from canarium.evidence.unlisted import Unlisted
    from canarium.runner.assembly import Assembly

_UNLISTED = (
    "Describe such an item under `items`, and later sweeps remove those of earlier runs. If the step leaves nothing, "
    "add `makes: nothing` and run `canarium sweep`. In a plugin, use `finders()` or `creates=False`. If the exercise, "
    "its target or its account has changed since, remove them by hand and run `canarium leftovers forget --unlisted "
    "SCENARIO`."
)


@click.group("leftovers", invoke_without_command=True)
@profile_option
@json_option
@config_option
def command(profile: str | None, as_json: bool, config: str | None) -> None:
    """List test items that are not yet proven gone. Exits 0 if there are none."""
    if click.get_current_context().invoked_subcommand:
        return
    from canarium.evidence.leftovers import leftovers_of_others
    from canarium.evidence.unlisted import count_unlisted, tags_of
    from canarium.runner.leftovers import describe_leftovers

    assembly = load(config)
    with assembly.store.read() as session:
        leftovers, counts = describe_leftovers(assembly, session), leftovers_of_others(session)
        unlisted = [group for group in count_unlisted(session) if profile in (None, group.target_profile)]
        tags = [tags_of(session, group) for group in unlisted if as_json]
        elsewhere = count_unlisted(session, of_others=True)
    leftovers = on_profile(assembly, leftovers, profile)
    others = [{"config": name, "scenario_id": s, "count": n} for (name, s), n in sorted(counts.items())]
    if as_json:
        own = [left.model_dump(mode="json") for left in leftovers]
        kept = [
            group.model_dump(mode="json", exclude={"owner", "key"}) | {"tags": its_tags}
            for group, its_tags in zip(unlisted, tags, strict=True)
        ]
        click.echo(json.dumps({"leftovers": own, "unlisted": kept, "other_configs": others}, indent=2))
        sys.exit(1 if leftovers else 0)
    if leftovers:
        print_leftovers(leftovers)
    else:
        click.echo(
            f"No leftover of the config {assembly.config.name!r} is open."
            if others
            else "No leftover is open."
        )
    print_unlisted(unlisted)
    for (name, scenario_id), count in sorted(counts.items()):
        mention_other_config(name, f"{count} open in this store, of {scenario_id}", "that scenario")
    for group in elsewhere:
        mention_other_config(
            group.owner, f"unlisted items on record, of {group.scenario_id}", "that scenario"
        )
    sys.exit(1 if leftovers else 0)


@command.command("forget")
@click.argument("name", metavar="ID|SCENARIO")
@click.option("--profile", help="Only those on this profile.")
@click.option("--unlisted", is_flag=True, help="Forget the scenario's unlisted items, and no open leftover.")
@config_option
def forget(name: str, profile: str | None, unlisted: bool, config: str | None) -> None:
    """Close a leftover, or all of a scenario's, without proof. First remove the items by hand."""
    from canarium.runner.leftovers import forget_leftovers
    from canarium.runner.unlisted import forget_unlisted

    profile = profile or click.get_current_context().parent.params["profile"]  # type: ignore[union-attr]
    if unlisted:
        for group in forget_unlisted(load(config), name, profile):
            click.echo(f"Forgot what {group.step} of {name} on {group.target_profile} may have left.")
        return
    for leftover_id in forget_leftovers(load(config), name, profile):
        click.echo(f"Forgot {leftover_id}. Canarium will not look for it again.")


def on_profile(
    assembly: "Assembly", leftovers: list["LeftoverRecord"], profile: str | None
) -> list["LeftoverRecord"]:
    """A misspelt profile is refused, or it would seem to have none."""
    found = [left for left in leftovers if profile in (None, left.target_profile)]
    if profile is not None and not found:
        assembly.target(profile)
    return found


def print_leftovers(leftovers: Sequence["LeftoverRecord"]) -> None:
    from canarium.runner.leftovers import group_leftovers

    if not sys.stdout.isatty():
        headings = ("ID", "Scenario", "Where and why", "State", "Closes from", "Profile")
        print_table("Open leftovers", headings, map(_row, leftovers))
        return
    for group in group_leftovers(leftovers):
        first = group[0]
        click.secho(f"\n{first.scenario_id} on {first.target_profile}: {len(group)} open", bold=True)
        click.echo(f"  {_cause(first)}")
        click.echo(f"  Each closes {first.closes_when}.")
        for left in group:
            where = f", in {printable(place)}" if (place := left.container or left.account) else ""
            until = f", closes from {when(left.closes_at)}" if left.closes_at else ""
            click.echo(f"  {left.id}  {left.state:8}  since {when(left.created_at)}{where}{until}")


def print_unlisted(groups: Sequence["Unlisted"]) -> None:
    """On standard error, since a script reads each line of the output as an open leftover."""
    for group in groups:
        click.echo(
            f"{group.scenario_id} on {group.target_profile}: {group.step} may have left something that no `find` "
            f"listed. Runs on record: {group.runs}, since {when(group.since)}.",
            err=True,
        )
    if groups:
        click.echo(_UNLISTED, err=True)


def _row(left: "LeftoverRecord") -> list[str]:
    place = left.container or left.account or left.target_profile
    why = f"Since {when(left.created_at)}, in {place}. {_cause(left)}"
    return [left.id, left.scenario_id, why, left.state, when(left.closes_at), left.target_profile]


def _cause(left: "LeftoverRecord") -> str:
    if left.hint:
        return f"{left.error_class}: {left.hint}"
    return "Its run is still going, or has died. `canarium sweep` cleans up after a dead one."
