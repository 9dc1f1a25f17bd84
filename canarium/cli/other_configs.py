"""What other configs keep in the store is mentioned, so that renaming a config's file hides nothing."""

import click


def mention_other_config(name: str, what: str, to_select: str) -> None:
    """Without a name, it dates from before rows had owners."""
    if name:
        advice = f'If that was this file, set name = "{name}" in [canary].'
        click.echo(f"The config {name!r} has {what}. {advice}")
    else:
        click.echo(f"An earlier release left {what}. Select {to_select}.")
