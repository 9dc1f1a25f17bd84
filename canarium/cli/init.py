from importlib.resources import files

import click

from canarium.cli.options import config_option
from canarium.errors import ConfigError


@click.command("init")
@config_option
def command(config: str | None) -> None:
    """Write a commented starter config. An existing file is never replaced."""
    from canarium.config import config_path

    path = config_path(config)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(files("canarium.cli").joinpath("starter.toml").read_text(encoding="utf-8"))
    except FileExistsError:
        raise ConfigError(
            f"{path}: it exists already. Move it away, or name another with --config."
        ) from None
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}.") from None
    click.echo(f"Wrote {path}. Edit it, then run `canarium check` and `canarium run`.")
