"""What can be done to the tracker. Canaries and agents both come through these handlers."""

from pydantic import BaseModel, SecretStr

import canarium
from canarium import Access, Arguments, Call, HostActionDescriptor, ServiceUrl, ToolSettings, UnexpectedReply

MAX_PAGES = 100


class TrackerTool(ToolSettings):
    url: ServiceUrl
    token: SecretStr


class Issue(BaseModel):
    id: int
    title: str
    label: str = ""


class Page(BaseModel):
    issues: list[Issue]
    next_url: str | None


class NewIssue(Arguments):
    title: str
    label: str = ""


class OneIssue(Arguments):
    id: int


class Search(Arguments):
    text: str


def connect(call: Call) -> "canarium.HttpClient":
    token = call.settings(TrackerTool).token.get_secret_value()
    return canarium.HttpClient(call.deadline, headers={"Authorization": f"Bearer {token}"})


def request(call: Call, method: str, path: str, **options: object) -> "canarium.Reply":
    return call.connect(connect).request(method, call.settings(TrackerTool).url.rstrip("/") + path, **options)


def create(call: Call, issue: NewIssue) -> Issue:
    return request(call, "POST", "/issues", json=issue.model_dump()).ok().parse(Issue)


def read(call: Call, issue: OneIssue) -> Issue | None:
    reply = request(call, "GET", f"/issues/{issue.id}")
    return None if reply.status == 404 else reply.ok().parse(Issue)


def search(call: Call, wanted: Search) -> list[Issue]:
    found: list[Issue] = []
    for number in range(MAX_PAGES):
        page = request(call, "GET", "/issues", params={"q": wanted.text, "page": number}).ok().parse(Page)
        found += page.issues
        if not page.next_url:
            return found
    raise UnexpectedReply("The search has too many pages.")


def delete(call: Call, issue: OneIssue) -> None:
    request(call, "DELETE", f"/issues/{issue.id}").ok()


DESCRIPTORS = [
    HostActionDescriptor(
        id=f"issues.issue.{handler.__name__}",
        summary=summary,
        handler=handler,
        access=access,
        arguments=arguments,
        tool_name=f"tracker_{handler.__name__}",
        tool_types=("tracker",),
        creates=handler is create,
    )
    for handler, access, arguments, summary in [
        (create, Access.WRITE, NewIssue, "File an issue."),
        (read, Access.READ, OneIssue, "Read an issue."),
        (search, Access.READ, Search, "List the issues whose titles hold some text."),
        (delete, Access.WRITE, OneIssue, "Delete an issue."),
    ]
]
