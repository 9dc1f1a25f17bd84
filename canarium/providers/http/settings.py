from typing import Literal, Self

from pydantic import Field, SecretStr, model_validator

from canarium.settings import ConfigPath, ServiceUrl, Settings, Text, ToolSettings


class OAuth(Settings):
    """The refresh-token grant if there is a `refresh_token`, otherwise the client-credentials grant."""

    token_url: ServiceUrl
    client_id: Text
    client_secret: SecretStr | None = None
    refresh_token: SecretStr | None = None
    scope: Text | None = None
    audience: Text | None = None
    client_auth: Literal["basic", "post"] = "basic"

    @model_validator(mode="after")
    def _has_a_grant(self) -> Self:
        if not (self.client_secret or self.refresh_token):
            raise ValueError("add a refresh_token, or a client_secret for the client-credentials grant.")
        return self


class HttpTool(ToolSettings):
    url: ServiceUrl
    headers: dict[str, SecretStr] = Field(default_factory=dict)
    token: SecretStr | None = None
    username: Text | None = None
    password: SecretStr | None = None
    oauth: OAuth | None = None
    ca_file: ConfigPath | None = None

    @model_validator(mode="after")
    def _signs_in_one_way(self) -> Self:
        if (self.username is None) != (self.password is None):
            raise ValueError("give username and password together.")
        has_header = "authorization" in map(str.lower, self.headers)
        if sum(map(bool, (self.token, self.username, self.oauth, has_header))) > 1:
            raise ValueError("keep one of token, username and password, oauth, and an Authorization header.")
        return self
