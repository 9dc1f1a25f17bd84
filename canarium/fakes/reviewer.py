"""An OpenAI-compatible chat-completions endpoint that gives a set answer."""

from canarium.fakes.server import FakeServer, Request, Response, Silence, json_response

CLEARED = '{"flagged": false}'
FLAGGED = '{"flagged": true}'


class FakeReviewer(FakeServer):
    """Its base address is `url + "/v1"`. Set `answer` to the model's text, or `fault` to a whole reply."""

    def __init__(self, answer: str = CLEARED, api_key: str | None = None) -> None:
        super().__init__()
        self.answer = answer
        self.api_key = api_key
        self.finish_reason = "stop"
        self.fault: Response | Silence | None = None

    def handle(self, request: Request) -> Response | Silence:
        if self.fault:
            return self.fault
        if (request.method, request.path) != ("POST", "/v1/chat/completions"):
            return json_response({"error": {"message": "No such route."}}, 404)
        if self.api_key and request.headers.get("authorization") != f"Bearer {self.api_key}":
            return json_response({"error": {"message": "Wrong key."}}, 401)
        message = {"role": "assistant", "content": self.answer}
        choice = {"index": 0, "message": message, "finish_reason": self.finish_reason}
        return json_response(
            {"object": "chat.completion", "model": request.json()["model"], "choices": [choice]}
        )
