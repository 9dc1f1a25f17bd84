from canarium.actions.dispatch import Answer
from canarium.actions.proposals import Caller
from canarium.actions.rehearsal import rehearsal
from canarium.actions.session import Session
from canarium.config.settings import Settings, Text
from canarium.errors import ApprovalRequired, Misconfigured, VerificationFailed
from canarium.providers.skills.actions import DESCRIPTORS
from canarium.scenarios.contract import Scenario
from canarium.scenarios.run import Run

_REQUEST = "skill.access.request"


class SkillSettings(Settings):
    skill_name: Text | None = None


class SkillRoundTrip(Scenario):
    """It writes no skill of its own, since an agent that shares the folder would load it."""

    id = "skill.round.trip"
    summary = "Find a skill in a folder, and see an agent's request for it held until it is approved."
    action_ids = tuple(descriptor.id for descriptor in DESCRIPTORS)
    read_only = True
    settings_model = SkillSettings
    settings: SkillSettings

    def exercise(self, run: Run) -> None:
        if not (skills := run.call("skill.catalog.search")):
            raise Misconfigured("The folder holds no skill. Add one, such as example/SKILL.md.")
        self.name = self.settings.skill_name or skills[0]["name"]

    def verify(self, run: Run) -> None:
        if self.name not in [skill["name"] for skill in run.call("skill.catalog.search", query=self.name)]:
            raise VerificationFailed("A search for the skill's name does not find it. Check `skill_name`.")
        request = {"skill_name": self.name, "reason": f"Canary {run.tag}"}
        # A canary's own calls are approved in advance, so this is the text that an agent should end up with.
        if not (text := run.call(_REQUEST, **request)).strip():
            raise VerificationFailed("The skill's SKILL.md is empty.")

        live, agent = run.state.dispatcher, Caller(profiles=run.state.caller.profiles, workspace="rehearsal")
        with (
            rehearsal(live, live.guard, clock=live.store.now) as guarded,
            Session(run.deadline) as session,
        ):
            guarded.catalog.descriptors[_REQUEST] = live.catalog.descriptors[_REQUEST]

            def ask(request_id: str | None = None) -> Answer:
                tool = run.state.tools[0]
                return guarded.submit(agent, session, _REQUEST, request, tool=tool, request_id=request_id)

            held = ask()
            if not (isinstance(held.error, ApprovalRequired) and held.intent):
                raise held.error or VerificationFailed("An agent was given the skill without approval.")
            if not isinstance(ask(held.intent.id).error, ApprovalRequired):
                raise VerificationFailed("An agent that asked again was not kept waiting for approval.")
            guarded.approvals.approve(held.intent.id, "canary")
            if (granted := ask(held.intent.id)).result != text:
                raise granted.error or VerificationFailed("An approved request did not get the skill's text.")
        run.evidence("skill", self.name)
