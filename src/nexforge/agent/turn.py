"""One turn: ask the model and run its tools, until it answers or fails."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from nexforge.agent.context_guard import ContextGuard
from nexforge.agent.history import History
from nexforge.agent.project_rules import ProjectRules
from nexforge.agent.repeats import INTERRUPT_AT, WARN_AT, Repeats
from nexforge.agent.toolbox import Toolbox
from nexforge.agent.unchanged import unless_known
from nexforge.base.prompts import prompt
from nexforge.base.text import one_line
from nexforge.base.wording import t
from nexforge.config.settings import Context
from nexforge.events import DECLINED, Notice, Replied
from nexforge.providers.client import ModelClient
from nexforge.providers.failures import Fault, ModelError
from nexforge.providers.known_models import writes_patches
from nexforge.providers.messages import ANY_TEXT, AssistantMessage, Form, ToolCall, ToolMessage, UserMessage
from nexforge.tools.editing import multi_edit
from nexforge.tools.patching import apply_patch

MAX_STEPS = 500
MAX_TEXT_TOOL_STEPS = 30  # a model with no tool calling of its own can vary a useless call without end
MAX_SIDE_BY_SIDE = 8
MAX_SENT_BACK = 3  # by hooks, in one turn
NOT_RUN = "Error: not run, since the user declined an earlier call of this step."


class TurnFailure(Struct, frozen=True):
    """A turn that ended without an answer."""

    cause: str
    fault: Fault | None = None  # None when the provider did its part and the model did not
    partial: str = ""
    limit: Literal["", "tokens", "steps"] = ""  # that it has reached


class Agent(Struct, frozen=True):
    """A model with its tools and its system prompt."""

    client: ModelClient
    toolbox: Toolbox
    system: Callable[[bool], str]  # given whether the window is small, which may be learned at any time
    context: Context
    max_steps: int = MAX_STEPS
    json_reply: bool = False
    # These two bind only a model that is held to a grammar.
    text_form: str = ANY_TEXT
    must_act: bool = False  # no answer while it has only read. A small model then reports a change that it never made
    # Asked before each request for anything to tell the model in mid-turn.
    interjections: Callable[[], AsyncIterator[UserMessage]] | None = None
    rules: ProjectRules | None = None  # for those of subfolders
    runs_turn_end_hooks: bool = False

    @property
    def fitted_toolbox(self) -> Toolbox:
        tools = self.toolbox.tools
        if writes_patches(self.client.endpoint.model):
            tools = [apply_patch if tool is multi_edit else tool for tool in tools]
        return replace(self.toolbox, tools=tools, has_small_window=self.client.window.is_small)

    def context_guard_for(self, history: History) -> ContextGuard:
        system = self.system(self.client.window.is_small)
        return ContextGuard(self.client, self.fitted_toolbox, system, self.context, history)

    async def take_turn(self, history: History) -> AssistantMessage | TurnFailure:
        """A `turn_end` hook can send the model back to work."""
        hooks, emit = self.toolbox.hooks, self.toolbox.emit
        for sent_back in itertools.count():
            outcome = await self._work_until_answer(history)
            if not (self.runs_turn_end_hooks and hooks and hooks.of("turn_end")):
                break
            has_failed = isinstance(outcome, TurnFailure)
            text = outcome.cause if isinstance(outcome, TurnFailure) else outcome.text
            details = {"role": self.toolbox.role, "ok": not has_failed, "text": text, "sent_back": sent_back}
            async with self.toolbox.amending_edits():
                objection = (await hooks.run("turn_end", details)).objection
            if not objection or has_failed:
                break
            if sent_back == MAX_SENT_BACK:
                emit(Notice(t("hooks.still_objects", count=sent_back, why=one_line(objection, 300)), "warning"))
                break
            emit(Notice(t("hooks.sent_back", why=one_line(objection, 300))))
            history.add(UserMessage("", prompt("hook_objects", objection=objection)))
        return outcome

    async def _work_until_answer(self, history: History) -> AssistantMessage | TurnFailure:
        repeats, guard = Repeats(self.fitted_toolbox), self.context_guard_for(history)
        if self.client.window.is_small and self.toolbox.role != "director":
            self.client.say_once(t("context.fewer_tools", window=f"{self.client.window.tokens:,}"))
        may_answer = not self.must_act
        for step in range(self.max_steps + 1):
            is_spent = step == self.max_steps or (self.client.has_tools_as_text and step >= MAX_TEXT_TOOL_STEPS)
            must_answer = is_spent or repeats.is_stuck
            if self.interjections:
                async for message in self.interjections():
                    history.add(message)
            if must_answer:
                history.add(UserMessage("", prompt("stuck" if repeats.is_stuck else "steps_used", steps=step)))
            form = Form(self.text_form if may_answer else "", repeats.repeated_tool)
            try:
                reply = await guard.ask(must_answer, self.json_reply, form)
            except ModelError as error:
                return TurnFailure(error.cause, error.fault)
            self.toolbox.emit(Replied(self.toolbox.role, reply.text, final=not reply.calls))
            if reply.calls and must_answer:
                break
            history.add(reply)
            if not reply.calls:
                return judged(reply)
            may_answer = may_answer or not all(map(self.toolbox.only_reads, reply.calls))
            if failure := await self._run_calls(reply, history, repeats, guard.usage.result_bytes(len(reply.calls))):
                return failure
            if self.rules:
                for message in self.rules.news_after(reply.calls, history.context):
                    history.add(message)
        return TurnFailure(t("turn.no_answer", steps=step), limit="steps")

    async def _run_calls(
        self, reply: AssistantMessage, history: History, repeats: Repeats, room: int
    ) -> TurnFailure | None:
        is_declined = False
        for batch in self._batches(reply.calls):
            if is_declined:  # the rest was planned on the strength of that call
                for call in batch:
                    history.add(ToolMessage(call.id, NOT_RUN, is_error=True))
                continue
            runs = [self.fitted_toolbox.run(call, reply.cut_off, room, if_interrupted=history.add) for call in batch]
            results = await asyncio.gather(*runs)
            for call, result in zip(batch, results, strict=True):
                count, has_failed = repeats.count(call, result), result.has_failed
                advice = "repeating" if has_failed else "circling"
                warning = f"\n\n{prompt(advice, count=count, limit=INTERRUPT_AT)}" if count >= WARN_AT else ""
                told = unless_known(call, result, history.context)
                history.add(replace(told, text=told.text + warning))
                is_declined |= has_failed and result.text.startswith(f"Error: {DECLINED}")
                if has_failed and count >= INTERRUPT_AT:
                    what = self.toolbox.workspace.keys.mask(f"{call.name} {call.arguments}")
                    error_text = one_line(result.text, 200)
                    return TurnFailure(t("turn.repeating", call=one_line(what, 200), count=count, error=error_text))
        return None

    def _batches(self, calls: tuple[ToolCall, ...]) -> Iterator[list[ToolCall]]:
        """Reads in a row run side by side. Anything else runs alone, so a read after a write sees it."""
        for only_reads, group in itertools.groupby(calls, self.toolbox.only_reads):
            size = MAX_SIDE_BY_SIDE if only_reads else 1
            while batch := list(itertools.islice(group, size)):
                yield batch


def judged(reply: AssistantMessage) -> AssistantMessage | TurnFailure:
    """Half an answer, or none, is not an answer."""
    if reply.cut_off:
        return TurnFailure(t("turn.cut_off"), partial=reply.text, limit="tokens")
    return reply if reply.text.strip() else TurnFailure(t("turn.empty"))
