from pathlib import Path
from typing import Self

from pydantic import Field, SecretStr, field_validator, model_validator

from canarium.settings import ConfigPath, ServiceUrl, ToolSettings


class McpTool(ToolSettings):
    """A server that Canarium starts (`command`, `env`, `cwd`) or one that it connects to (`url`, `headers`)."""

    command: tuple[str, ...] = ()
    env: dict[str, SecretStr] = Field(default_factory=dict)
    cwd: ConfigPath = Field(default=Path(), validate_default=True)
    url: ServiceUrl | None = None
    headers: dict[str, SecretStr] = Field(default_factory=dict)

    @field_validator("command", mode="before")
    @classmethod
    def _refuse_a_command_line(cls, command: object) -> object:
        if isinstance(command, str):
            raise ValueError('write the program and its arguments as a list, such as ["npx", "some-server"].')
        return command

    @model_validator(mode="after")
    def _name_one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either `command`, to start a server, or `url`, to connect to one.")
        if self.url and self.model_fields_set & {"env", "cwd"}:
            raise ValueError("`env` and `cwd` go with `command`; with `url`, use `headers`.")
        if self.command and self.headers:
            raise ValueError("`headers` go with `url`; with `command`, use `env`.")
        return self
