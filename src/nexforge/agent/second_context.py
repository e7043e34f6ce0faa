"""A task for the same model in a context of its own, of which only the answer comes back. `explore` is one."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from nexforge.agent.history import History
from nexforge.agent.system_prompt import system_prompt
from nexforge.agent.token_estimates import characters_for
from nexforge.agent.toolbox import Toolbox, running_call
from nexforge.agent.turn import Agent, TurnFailure
from nexforge.base.text import clip
from nexforge.events import INNER_CALL, Event, Notice, ToolFinished, ToolStarted
from nexforge.providers.messages import AssistantMessage, UserMessage
from nexforge.tools.builtin import EXPLORE, READ_ONLY_TOOLS, usable
from nexforge.tools.git import without_denied_files
from nexforge.tools.seen_files import SeenFiles
from nexforge.tools.tool import Access, Tool, ToolError
from nexforge.tools.workspace import Workspace

MAX_STEPS = 30
MAX_DIFF_CHARACTERS, DIFF_SHARE = 200_000, 0.35  # the second is of the window


async def ask_in_second_context(
    outer: Agent, role_prompt: str, task: str, tools: Sequence[Tool] = READ_ONLY_TOOLS
) -> AssistantMessage | TurnFailure:
    """`role_prompt` is the name of the prompt that says what it is for."""
    suffix, outer_tools = INNER_CALL + running_call.get(), outer.toolbox

    def emit(event: Event) -> None:
        if isinstance(event, ToolStarted | ToolFinished):
            outer_tools.emit(replace(event, call_id=event.call_id + suffix))
        elif isinstance(event, Notice):
            outer_tools.emit(event)

    workspace = replace(outer_tools.workspace, seen=SeenFiles(), numbers_every_line=True)
    toolbox = Toolbox(usable(tools, workspace), workspace, outer_tools.role, emit, hooks=outer_tools.hooks)
    system = partial(system_prompt, workspace, outer.rules.text if outer.rules else "", [role_prompt])
    history, client = History(), outer.client.for_second_context()
    history.add(UserMessage(workspace.keys.mask(task)))
    try:
        await client.ask_window()
        return await Agent(client, toolbox, system, outer.context, MAX_STEPS, rules=outer.rules).take_turn(history)
    finally:
        await client.close()


def fitted_to_window(agent: Agent, diff: str, limit: int = MAX_DIFF_CHARACTERS) -> str:
    """It is masked before it is cut, since half a key would not be recognised."""
    workspace = agent.toolbox.workspace
    room = characters_for(agent.client.window.tokens * DIFF_SHARE, diff[:limit])
    return clip(workspace.keys.mask(without_denied_files(diff, workspace)), min(room, limit))


def with_explore(agent: Agent) -> Agent:
    """A small window has no room for the tool, and a plugin's own tool of that name stays."""

    async def explore(workspace: Workspace, question: str) -> str:
        """Ask a read-only helper a question that takes many files. It knows nothing of this conversation.
        Several can run at once."""
        if not question.strip():
            raise ToolError("question is empty.")
        outcome = await ask_in_second_context(agent, "explorer", question)
        if isinstance(outcome, TurnFailure):
            raise ToolError(f"The helper gave no answer: {outcome.cause}")
        return outcome.text

    tools = agent.toolbox.tools
    if agent.client.window.is_small or any(tool.name == EXPLORE for tool in tools):
        return agent
    return replace(agent, toolbox=replace(agent.toolbox, tools=[*tools, Tool(explore, Access.READ)]))
