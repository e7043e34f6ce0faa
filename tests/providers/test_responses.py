import json

import pytest

from nexforge.agent.turn import TurnFailure
from nexforge.events import Retrying, TextPiece, ThinkingPiece, Usage
from nexforge.providers.failures import Fault
from tests.providers.servers import answering, complete, events, refusal, send, use
from tests.scripted_model import delta
from tests.world import ACHIEVED, PLAN, RIGHT, picture

THOUGHT = {
    "type": "reasoning",
    "id": "rs_1",
    "summary": [{"type": "summary_text", "text": "Look first."}],
    "encrypted_content": "c2VjcmV0",
}
TEXT = {
    "type": "message",
    "id": "msg_1",
    "role": "assistant",
    "phase": "final_answer",
    "content": [{"type": "output_text", "text": "It says Hello. 你好"}],
}
USAGE = {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 80}, "output_tokens": 7, "total_tokens": 107}
ANSWER = TEXT["content"][0]["text"]


def function_call(name, **arguments):
    return {
        "type": "function_call",
        "id": "fc_1",
        "call_id": "call_1",
        "name": name,
        "arguments": json.dumps(arguments),
    }


def response(*items, status="completed", **more):
    sent = [{"type": "response.created", "response": {"status": "in_progress", "output": []}}]
    for index, item in enumerate(items):
        kind = {"reasoning": "reasoning_summary_text", "message": "output_text"}.get(
            item["type"], "function_call_arguments"
        )
        whole = item.get("arguments") or (item.get("summary") or item["content"])[0]["text"]
        sent.append({"type": "response.output_item.added", "output_index": index, "item": {"type": item["type"]}})
        sent += [
            {"type": f"response.{kind}.delta", "output_index": index, "delta": each} for each in (whole[:3], whole[3:])
        ]
        sent.append({"type": "response.output_item.done", "output_index": index, "item": item})
    ending = [{"type": f"response.{status}", "response": {"status": status, "usage": USAGE, **more}}] if status else []
    return events(*sent, *ending)


async def test_a_turn_sends_its_encrypted_reasoning_back_and_has_nothing_stored(world, monkeypatch):
    read = function_call("read_file", path="greeting.py")
    world.put("a.png", picture())
    with answering(world, monkeypatch, "openai", "gpt-6-sol", response(THOUGHT, read), response(TEXT)) as server:
        assert (await send(world, "See @a.png")).text == ANSWER
    body = server.bodies[1]
    assert server.asked[1].path == "/responses" and body["store"] is False and "max_output_tokens" not in body
    assert body["include"] == ["reasoning.encrypted_content"] and body["reasoning"] == {
        "effort": "high",
        "summary": "auto",
    }
    _system, user, thought, call, result = body["input"]
    assert user["content"][1]["type"] == "input_image" and (thought, call) == (THOUGHT, read)
    assert result["call_id"] == "call_1" and "def greet" in result["output"] and body["tools"][0]["strict"] is False
    assert ["".join(each.text for each in world.seen(kind)) for kind in (ThinkingPiece, TextPiece)] == [
        "Look first.",
        ANSWER,
    ]
    usage = world.seen(Usage)[0]
    assert (usage.prompt_tokens, usage.cached_tokens, usage.output_tokens) == (100, 80, 7) and usage.cost_usd > 0


async def test_a_saved_chat_keeps_the_items_for_their_own_server_and_model_alone(world, monkeypatch):
    with answering(world, monkeypatch, "openai", "gpt-6-sol", response(THOUGHT, TEXT)) as server:
        await send(world)
        await send(world, session=world.sessions.last())
        assert server.bodies[-1]["input"][2:4] == [THOUGHT, TEXT]
        use(world, monkeypatch, "openai", "gpt-6-luna")
        await send(world, session=world.sessions.last())
    with answering(world, monkeypatch, "openai", "gpt-6-sol", response(TEXT)) as other:
        await send(world, session=world.sessions.last())
    for body in (server.bodies[-1], other.bodies[0]):
        assert "c2VjcmV0" not in json.dumps(body) and body["input"][2] == {"role": "assistant", "content": ANSWER}


async def test_a_resumed_goal_still_has_the_items(world, monkeypatch):
    lab = f'[[provider]]\nname = "lab"\nbase_url = "{world.model.url}"\n'
    world.put(world.places.models_file, lab)
    world.configure(models={"director_provider": "lab"})
    world.script([PLAN, ACHIEVED])
    fix = function_call("write_file", path="greeting.py", content=RIGHT)
    answers = response(THOUGHT, fix), refusal("bad key", 401), response(TEXT)
    with answering(world, monkeypatch, "openai", "gpt-6-sol", *answers) as server:
        assert (await world.goal().run()).status == "paused"
        assert (await world.resume().run()).status == "achieved"
    assert THOUGHT in server.bodies[2]["input"]


@pytest.mark.parametrize(
    "first",
    [
        response(TEXT, status=None),
        response(status="failed", error={"code": "server_error", "message": "Oops"}),
        events({"type": "error", "code": "rate_limit_exceeded", "message": "Slow down"}),
    ],
    ids=["cut", "failed", "error"],
)
async def test_a_reply_that_breaks_is_retried(world, monkeypatch, first):
    with answering(world, monkeypatch, "openai", "gpt-6-sol", first, response(TEXT)):
        assert (await send(world)).text == ANSWER and len(world.seen(Retrying)) == 1


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        (response(TEXT, status="incomplete", incomplete_details={"reason": "max_output_tokens"}), None),
        (response(TEXT, status="incomplete", incomplete_details={"reason": "content_filter"}), Fault.REFUSED),
        (events({"type": "error", "error": {"code": "insufficient_quota", "message": "Pay"}}), Fault.MONEY),
    ],
    ids=["cap", "filter", "money"],
)
async def test_what_no_wait_cures_is_no_answer(world, monkeypatch, answer, fault):
    with answering(world, monkeypatch, "openai", "gpt-6-sol", answer) as server:
        failure = await send(world)
    assert isinstance(failure, TurnFailure) and (failure.fault, len(server.bodies)) == (fault, 1)


async def test_an_effort_or_a_summary_that_is_refused_is_lowered_once(world, monkeypatch):
    world.configure(models={"reasoning_effort": "max"})
    answers = (
        refusal("Unsupported value: 'max' is not supported with this model.", param="reasoning.effort"),
        refusal("Your organization must be verified to generate reasoning summaries.", param="reasoning.summary"),
        response(TEXT),
    )
    with answering(world, monkeypatch, "openai", "gpt-5.2", *answers) as server:
        await complete(world)
        await complete(world)
    assert [body["reasoning"] for body in server.bodies[2:]] == [{"effort": "xhigh"}] * 2


CHAT = events(delta("stop", content=ANSWER))


@pytest.mark.parametrize(
    ("model", "answers", "paths"),
    [
        ("my-deployment", [refusal("To use function tools, use /v1/responses."), response(TEXT)], "crr"),
        ("gpt-6-sol", [refusal("Not found", 404), CHAT], "rcc"),
    ],
)
async def test_the_server_corrects_the_choice_of_dialect_once(world, monkeypatch, model, answers, paths):
    with answering(world, monkeypatch, "deepseek", model, *answers) as server:
        assert [(await complete(world)).text for _ in range(2)] == [ANSWER, ANSWER]
    assert "".join(each.path[1] for each in server.asked) == paths


async def test_a_picture_goes_inside_its_calls_output(world, monkeypatch):
    world.put("a.png", picture())
    read = function_call("read_file", path="a.png")
    with answering(world, monkeypatch, "openai", "gpt-6-sol", response(read), response(TEXT)) as server:
        await send(world)
    text, image = server.bodies[1]["input"][-1]["output"]
    assert "40x30" in text["text"] and image["image_url"].startswith("data:image/png;base64,")
