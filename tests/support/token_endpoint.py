"""An OAuth token endpoint for the fakes that take access tokens."""

import base64
from urllib.parse import unquote

from canarium.fakes.server import FakeServer, json_response


class TokenEndpoint(FakeServer):
    """Adds each token that it grants to `accepted`."""

    def __init__(self, accepted, secret="client-secret"):
        super().__init__()
        self.accepted, self.secret = accepted, secret
        self.life, self.granted = 3600, 0
        self.refusal = 401
        self.decode = unquote
        """How it reads Basic credentials. None means that it takes none."""

    def table(self):
        return {"token_url": f"{self.url}/token", "client_id": "me", "client_secret": self.secret}

    def handle(self, request):
        pair = base64.b64decode(request.headers["authorization"].removeprefix("Basic ")).decode()
        if not self.decode or self.decode(pair) != f"me:{self.secret}":
            return json_response({"error": "invalid_client"}, self.refusal)
        self.granted += 1
        self.accepted.add(token := f"fetched-secret-{self.granted}")
        return json_response({"access_token": token, "expires_in": self.life})
