from canarium.actions.descriptors import Access, Arguments, HostActionDescriptor
from canarium.actions.session import Call
from canarium.errors import PermissionDenied, UnexpectedReply
from canarium.providers.google import scopes
from canarium.providers.google.settings import GoogleTool
from canarium.providers.google_setup.needs import lacking, needed_scopes
from canarium.scenarios.contract import Scenario
from canarium.scenarios.run import Run


class Wanted(Arguments):
    scopes: list[str]


def renew(call: Call, wanted: Wanted) -> list[str] | None:
    """The scopes of a new access token, if Google says."""
    from canarium.clients.http import HttpClient
    from canarium.clients.logs import silence
    from canarium.guard.masking import masking
    from canarium.providers.google.credentials import SignIn

    silence("google")
    # A service account must ask for some scope. A user's grant has those that it was given.
    asked = [scopes.PREFIX + name for name in wanted.scopes or scopes.DRIVE]
    with HttpClient(call.deadline) as http:
        sign_in = SignIn(call.settings(GoogleTool).credentials_file, asked, http)
        with masking(sign_in.secrets):
            sign_in.headers()
    return sign_in.granted


DESCRIPTOR = HostActionDescriptor(
    id="integration.google.profile.setup",
    summary="Renew the stored Google grant.",
    request="POST /token",
    handler=renew,
    arguments=Wanted,
    access=Access.READ,
    tool_types=("google",),
)


class GoogleProfileSetup(Scenario):
    id = "google.profile.setup"
    summary = "Renew the stored Google grant, and see that it has the scopes that the selected canaries need."
    action_ids = (DESCRIPTOR.id,)
    read_only = True

    def exercise(self, run: Run) -> None:
        """The grant is made once, by `canarium login`."""

    def verify(self, run: Run) -> None:
        needed = needed_scopes(self.config, run.state.tools[0])
        granted = run.call(DESCRIPTOR.id, scopes=needed)
        if needed and granted is None:
            raise UnexpectedReply("The token endpoint did not say which scopes the grant has.")
        if missing := lacking(needed, granted or ()):
            raise PermissionDenied(
                f"The grant lacks {' and '.join(missing)}. Run `canarium login` for the tool."
            )
