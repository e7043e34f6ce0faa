"""NexForge's own developer: a model with all the tools."""

from collections.abc import AsyncIterator

from msgspec.structs import replace

from nexforge.agent.history import files_seen_in
from nexforge.agent.second_context import with_explore
from nexforge.agent.system_prompt import system_prompt
from nexforge.agent.toolbox import Toolbox
from nexforge.agent.turn import Agent, TurnFailure, judged
from nexforge.base.prompts import prompt
from nexforge.base.text import clip
from nexforge.goal.machine import facts
from nexforge.goal.machine.state import State
from nexforge.goal.roles.briefing import briefing, named_files, plan_section, report_section, whole_background
from nexforge.goal.roles.developer import DeveloperSetup
from nexforge.goal.roles.failures import halt_for
from nexforge.goal.roles.markers import read_markers
from nexforge.goal.roles.repetition import without_repetition
from nexforge.providers.client import ModelClient
from nexforge.providers.endpoint import developer_endpoint
from nexforge.providers.failures import Fault
from nexforge.providers.messages import AssistantMessage, UserMessage
from nexforge.tools.browsing import browser
from nexforge.tools.builtin import ALL_TOOLS, usable

# A history is carried while that costs less than a fresh start, which must read the briefing and the files again.
COST_OF_CARRYING = 0.4  # through a round of 20 cached requests, as a share of sending it anew
FRESH_START_CHARACTERS = 8000  # of the briefing, and of finding its way again
MAX_READ_AGAIN_CHARACTERS = 60_000  # a round needs only some of the files that earlier ones have read
MAX_HANDOFF_CHARACTERS = 4000
_REFUSALS = (Fault.REJECTED, Fault.REFUSED, Fault.TOO_LONG, Fault.CAP_TOO_HIGH)


class BuiltInDeveloper:
    """A `Developer` that is a model with our tools. It keeps its history from round to round while that pays."""

    def __init__(self, setup: DeveloperSetup) -> None:
        config, settings = setup.config, setup.config.settings
        self._history, self._extensions = setup.history, setup.extensions
        self.client = ModelClient(
            config, developer_endpoint(config), "developer", setup.emit, settings.network.patience
        )
        self.client.objection = setup.reason_not_to_spend
        workspace = replace(setup.workspace, seen=files_seen_in(setup.history.messages))
        toolbox = Toolbox(
            ALL_TOOLS, workspace, "developer", setup.emit, writing=setup.authorship.writing, hooks=setup.hooks
        )

        def system(is_small: bool) -> str:
            can_browse = browser in self._agent.toolbox.tools and not is_small
            parts = ["developer", "working", *(["screenshots"] if can_browse else [])]
            return system_prompt(setup.workspace, setup.rules.text, parts, is_small)

        async def guidance() -> AsyncIterator[UserMessage]:
            if text := setup.take_guidance():
                yield UserMessage(text)

        self._agent: Agent = Agent(
            self.client,
            toolbox,
            system,
            settings.context,
            must_act=True,
            interjections=guidance,
            rules=setup.rules,
            runs_turn_end_hooks=True,
        )
        self._history_was_refused = False

    async def work(self, state: State) -> facts.Fact:
        tools = usable(ALL_TOOLS, self._agent.toolbox.workspace)
        if self._extensions:
            await self._extensions.wait_for_tools()
            tools += self._extensions.tools()
        self._agent = with_explore(replace(self._agent, toolbox=replace(self._agent.toolbox, tools=tools)))
        if self._history.round != state.round:  # else this turn was interrupted, and goes on where it stood
            fresh = not self._is_worth_carrying
            told = without_repetition(self._briefing(state, fresh), () if fresh else self._history.messages)
            self._history.brief(state.round, told, fresh)
        elif state.rollback_note and self._history.messages[-1] != UserMessage(state.rollback_note):
            self._history.add(UserMessage(state.rollback_note))
        self._history.briefing = self._briefing(state, fresh=True)
        last = self._history.messages[-1]
        if isinstance(last, AssistantMessage) and not last.calls:  # killed between the reply and its fact
            outcome = judged(last)
        else:
            outcome = await self._agent.take_turn(self._history)
        self._history_was_refused = isinstance(outcome, TurnFailure) and outcome.fault in _REFUSALS
        if isinstance(outcome, TurnFailure):
            return halt_for(outcome) or facts.DeveloperFailed(outcome.cause)
        return facts.Reported(outcome.text)

    @property
    def _is_worth_carrying(self) -> bool:
        """Between rounds the report is a handoff that costs nothing, so a round begins with room for its work."""
        if self.client.window.is_small:  # such a model repeats what it sees, its mistakes too
            return False
        has_space = not self._agent.context_guard_for(self._history).usage.fill.is_past(
            self._agent.context.threshold // 2
        )
        fresh_start = FRESH_START_CHARACTERS + min(self._history.characters_of_files, MAX_READ_AGAIN_CHARACTERS)
        is_cheaper = 0 < COST_OF_CARRYING * self._history.characters <= fresh_start
        return is_cheaper and has_space and not self._history_was_refused

    def _briefing(self, state: State, fresh: bool) -> str:
        return briefing(state, self._background(state) if fresh else None, self.client.window.is_small)

    def _background(self, state: State) -> str:
        """A small model is not told the protected files, since it would write to them."""
        workspace, handoff = self._agent.toolbox.workspace, ""
        if state.handoff and self._history.round != state.round:  # of a turn that then failed
            handoff = prompt("context/taken_over", handoff=clip(state.handoff, MAX_HANDOFF_CHARACTERS)) + "\n\n"
        if not self.client.window.is_small:
            return whole_background(state, workspace, handoff)
        said = read_markers(state.plan)
        plan = plan_section(state) if said.prose or said.marks else ""  # else it is just an instruction
        files = named_files(workspace, f"{state.start.goal} {state.instruction}")
        return plan + report_section(state) + handoff + files
