"""Servers of other makers on loopback, whose answers a test gives one by one."""

import contextlib
import json

from nexforge.providers.client import ModelClient
from nexforge.providers.endpoint import developer_endpoint
from nexforge.providers.messages import Request, ToolSchema, UserMessage
from tests.loopback import serving

HELLO = UserMessage("Hello")
TOOL = ToolSchema("look", "Look.", {"type": "object"})


def events(*sent):
    body = "".join(f"data: {each if isinstance(each, str) else json.dumps(each)}\n\n" for each in sent)
    return 200, {"Content-Type": "text/event-stream"}, body


def refusal(message, status=400, **more):
    return status, {}, json.dumps({"error": {"message": message, **more}})


def use(world, monkeypatch, provider, model, url=None):
    world.configure(models={"provider": provider})
    monkeypatch.setenv("NEXFORGE_MODEL", model)
    if url:
        monkeypatch.setenv("NEXFORGE_BASE_URL", url)


@contextlib.contextmanager
def answering(world, monkeypatch, provider, model, *answers, path=""):
    """The last answer repeats. The server's `bodies` are the requests that it got."""
    left, bodies = list(answers), []

    def answer(asked):
        bodies.append(json.loads(asked.body))
        return left.pop(0) if len(left) > 1 else left[0]

    with serving(answer) as server:
        server.bodies = bodies
        use(world, monkeypatch, provider, model, server.url + path)
        yield server


async def complete(world, *history, tools=(TOOL,), patience=5):
    """One request by a client of its own, as after a new start."""
    config = world.config()
    client = ModelClient(config, developer_endpoint(config), "assistant", world.events.append, patience)
    try:
        return await client.complete(Request("system", history or [HELLO], tools))
    finally:
        await client.close()


async def send(world, text="Go", session=None):
    async with world.chat(session=session) as chat:
        return await chat.send(text)
