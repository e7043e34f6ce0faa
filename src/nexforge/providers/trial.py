"""One tiny two-step tool call, which shows what works between NexForge and a real model."""

import random
from dataclasses import dataclass, field

from nexforge.base.prompts import prompt
from nexforge.config.loading import Config
from nexforge.config.presets import DialectName
from nexforge.events import Event, Notice, Usage
from nexforge.providers.client import ModelClient
from nexforge.providers.endpoint import Endpoint
from nexforge.providers.failures import ModelError
from nexforge.providers.messages import Message, Request, ToolMessage, ToolSchema, UserMessage
from nexforge.providers.refusals import forget

PATIENCE_SECONDS = 10
TOOL = ToolSchema(
    "get_code",
    "Gives a door's code.",
    {"type": "object", "properties": {"door": {"type": "string"}}, "required": ["door"]},
)


@dataclass
class Trial:
    """How far the two steps got."""

    dialect: DialectName
    replies: int = 0
    has_called: bool = False
    has_used_result: bool = False
    has_thought: bool = False
    failure: str = ""
    usage: list[Usage] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    def note(self, event: Event) -> None:
        if isinstance(event, Usage):
            self.usage.append(event)
        elif isinstance(event, Notice):
            self.notices.append(event.text)


async def try_model(config: Config, endpoint: Endpoint) -> Trial:
    """What the server refused before is tried afresh."""
    forget(config.places.home, endpoint.name)
    trial, code = Trial(endpoint.dialect), str(random.randrange(100_000, 1_000_000))
    system, asked = prompt("live_check").split("\n")
    messages: list[Message] = [UserMessage(asked)]
    client = ModelClient(config, endpoint, "assistant", trial.note, PATIENCE_SECONDS)
    try:
        first = await client.complete(Request(system, messages, [TOOL]))
        trial.replies, trial.has_thought = 1, bool(first.reasoning or first.blocks)
        trial.has_called = any(call.name == TOOL.name for call in first.calls)
        if trial.has_called:
            messages += [first, *(ToolMessage(call.id, code, is_error=False) for call in first.calls)]
            second = await client.complete(Request(system, messages, [TOOL]))
            trial.replies, trial.has_used_result = 2, code in second.text.replace(",", "")
    except ModelError as error:
        trial.failure = error.cause
    finally:
        await client.close()
    trial.dialect = client.dialect
    return trial
