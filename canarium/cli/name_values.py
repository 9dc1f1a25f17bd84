"""Options that are written NAME=VALUE, and may be repeated."""

import click


def name_values(_: click.Context, __: click.Parameter, written: tuple[str, ...]) -> dict[str, str]:
    values: dict[str, str] = {}
    for spaced, _sign, value in (each.partition("=") for each in written):
        if not ((name := spaced.strip()) and value):
            raise click.BadParameter("write NAME=VALUE, such as project=canary.")
        if values.setdefault(name, value) != value:
            raise click.BadParameter(f"{name} is given twice.")
    return values
