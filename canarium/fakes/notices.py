"""A receiver for Apprise's `json://` notices."""

from canarium.fakes.server import FakeServer, Request, Response


class NoticeReceiver(FakeServer):
    def __init__(self) -> None:
        super().__init__()
        self.down = False
        self.notices: list[dict[str, str]] = []

    @property
    def apprise_url(self) -> str:
        return self.url.replace("http://", "json://") + "/hook"

    @property
    def titles(self) -> list[str]:
        return [notice["title"] for notice in self.notices]

    def handle(self, request: Request) -> Response:
        if self.down:
            return Response(503)
        self.notices.append(request.json())
        return Response(200)
