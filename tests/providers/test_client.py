import socket

import pytest

from nexforge.base.errors import UserError
from nexforge.events import Notice, Retrying, TextPiece, ThinkingPiece, Usage
from nexforge.providers.endpoint import developer_endpoint
from nexforge.providers.failures import Fault, ModelError
from nexforge.providers.messages import AssistantMessage
from tests.loopback import serving
from tests.providers.servers import HELLO, TOOL, complete
from tests.scripted_model import cut, delta, hang, http_error, say, stream
from tests.world import KEY


async def ask(world, *steps, history=(HELLO,), patience=5):
    world.model.script("*", *steps)
    return await complete(world, *history, patience=patience)


def piece(index, arguments, name=None, id=None):
    return delta(tool_calls=[{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}])


async def test_a_reply_streams_with_its_thinking_and_is_priced(world):
    world.configure(models={"pricing": {"flash": {"input_cache_hit": 1, "input_cache_miss": 10, "output": 100}}})
    reply = await ask(world, say("The answer\u2028is 四十二.", usage=(1000, 900, 10)))
    assert (reply.text, reply.reasoning) == ("The answer\u2028is 四十二.", "Let me think.")
    assert "".join(each.text for each in world.seen(TextPiece)) == reply.text and world.seen(ThinkingPiece)
    assert world.seen(Usage) == [Usage("assistant", "deepseek-flash", 1000, 900, 10, 0.0029)]
    assert world.model.requests[0].headers["Authorization"] == f"Bearer {KEY}"


async def test_deepseek_gets_its_thinking_fields_and_all_reasoning_back(world):
    history = [HELLO, AssistantMessage("a", "why", "reasoning_content"), HELLO, AssistantMessage("b"), HELLO]
    await ask(world, say("Hi."), history=history)
    [request] = world.model.requests
    assert (request.body["thinking"], request.body["reasoning_effort"]) == ({"type": "enabled"}, "high")
    assert [each["reasoning_content"] for each in request.messages if each["role"] == "assistant"] == ["why", ""]


async def test_another_server_gets_back_only_the_fields_that_it_sent(world, monkeypatch):
    monkeypatch.setenv("NEXFORGE_MODEL", "llama3")
    monkeypatch.delenv("NEXFORGE_API_KEY")
    first = await ask(world, stream(delta(reasoning="hm"), delta("stop", content="a")))
    await ask(world, say("Hi."), history=[HELLO, first, HELLO, AssistantMessage("b"), HELLO])
    request = world.model.requests[1]
    assert set(request.body) == {"model", "messages", "stream", "stream_options", "max_tokens", "tools"}
    assert request.messages[2] == {"role": "assistant", "content": "a", "reasoning": "hm"}
    assert request.messages[4] == {"role": "assistant", "content": "b"}
    assert "Authorization" not in request.headers and world.seen(Usage)[-1].cost_usd is None


async def test_a_field_that_a_server_refuses_is_dropped_with_a_notice(world, monkeypatch):
    monkeypatch.setenv("NEXFORGE_MODEL", "llama3")
    await ask(world, http_error(400, "Use max_completion_tokens, not max_tokens"), say("Hi."))
    assert {"max_tokens", "max_completion_tokens"} & set(world.model.requests[1].body) == {"max_completion_tokens"}
    assert "max_tokens" in world.seen(Notice)[0].text


async def test_interleaved_tool_calls_are_joined_by_index(world):
    pieces = [piece(0, '{"a"', "one", "x"), piece(1, '{"b"', "two", "y"), piece(0, ":1}"), piece(1, ":2}")]
    reply = await ask(world, stream(*pieces, delta("tool_calls")))
    assert [(call.name, call.arguments) for call in reply.calls] == [("one", '{"a":1}'), ("two", '{"b":2}')]


async def test_calls_with_one_index_or_no_id_stay_apart(world):
    pieces = [
        piece(0, "{}", "one", "x"),
        piece(0, {"n": 1}, "two", "y"),
        piece(1, "{}", "three"),
        piece(2, "", "four", "x"),
    ]
    reply = await ask(world, stream(*pieces, delta("tool_calls")))
    assert [call.arguments for call in reply.calls] == ["{}", '{"n":1}', "{}", ""]
    assert len({call.id for call in reply.calls} - {""}) == 4


async def test_usage_may_come_in_a_last_chunk_without_choices(world):
    usage = {"prompt_tokens": 50, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 20}}
    await ask(world, stream(delta("stop", content="a"), {"choices": [], "usage": usage}, "[DONE]"))
    [seen] = world.seen(Usage)
    assert (seen.prompt_tokens, seen.cached_tokens, seen.estimated) == (50, 20, False)


async def test_usage_that_never_comes_is_estimated_and_said_to_be(world):
    await ask(world, stream(delta("stop", content="a")))
    assert world.seen(Usage)[0].estimated and "estimates" in world.seen(Notice)[0].text


@pytest.mark.parametrize("text", ["<think>\nGOAL_ACHIEVED\n</think>\n\nNo.", "GOAL_ACHIEVED\n</think>\n\nNo."])
async def test_reasoning_in_tags_is_not_part_of_the_answer(world, text):
    reply = await ask(world, stream(*(delta(content=letter) for letter in text), delta("stop")))
    assert (reply.text, reply.reasoning.strip()) == ("No.", "GOAL_ACHIEVED")


@pytest.mark.parametrize(
    "failure",
    [
        http_error(429),
        http_error(503),
        cut("Half"),
        hang(),
        say("Half", finish="insufficient_system_resource"),
        say("Half", finish="network_error"),
        say("Half", finish="a_reason_from_the_future"),
        stream(delta(content="Half"), {"choices": [], "usage": {"prompt_tokens": 5}}, "[DONE]"),
        stream(delta(content="Half"), {"error": {"message": "overloaded"}}),
        stream(delta(content="Half"), "[DONE]"),
        stream("{broken"),
    ],
)
async def test_a_passing_fault_is_waited_out_and_is_never_an_answer(world, failure):
    world.configure(network={"idle_timeout": 1})
    assert (await ask(world, failure, say("Whole."))).text == "Whole."
    assert len(world.seen(Retrying)) == 1


@pytest.mark.slow
async def test_waits_grow_and_retry_after_is_obeyed(world):
    await ask(world, *[http_error(500)] * 3, http_error(429, Retry_After="0.5"), say("Hi."))
    first, second, third, told = (each.seconds for each in world.seen(Retrying))
    assert first < second < third < told == 0.5
    assert world.model.requests[4].received - world.model.requests[3].received >= 0.5


async def test_a_broken_attempt_is_still_billed(world):
    await ask(world, cut("Half"), say("Whole."))
    assert [(each.estimated, each.cost_usd > 0) for each in world.seen(Usage)] == [(True, True), (False, True)]


async def test_a_dead_network_is_given_up_on_with_its_cause(world, monkeypatch):
    with socket.socket() as reserved:  # bound, and not listening
        reserved.bind(("127.0.0.1", 0))
        monkeypatch.setenv("NEXFORGE_BASE_URL", f"http://127.0.0.1:{reserved.getsockname()[1]}")
        with pytest.raises(ModelError, match=r"connection to 127\.0\.0\.1.*gave up"):
            await ask(world, say("Hi."), patience=0.1)
    assert world.seen(Retrying)


@pytest.mark.parametrize(
    ("status", "fault"), [(400, Fault.REJECTED), (422, Fault.REJECTED), (401, Fault.KEY), (402, Fault.MONEY)]
)
async def test_what_no_wait_cures_is_not_retried_and_never_echoes_the_key(world, status, fault):
    with pytest.raises(ModelError) as raised:
        await ask(world, http_error(status, f"bad {KEY}"))
    assert (raised.value.fault, len(world.model.requests)) == (fault, 1) and KEY not in raised.value.cause


@pytest.mark.parametrize(
    ("variable", "value"),
    [("NEXFORGE_BASE_URL", "example.invalid/v1"), ("NEXFORGE_BASE_URL", "http://h:x"), ("NEXFORGE_API_KEY", "sk-密钥")],
)
def test_an_address_or_key_that_cannot_be_sent_is_a_clear_error(world, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(UserError):
        developer_endpoint(world.config())


@pytest.mark.parametrize("piece", [b"a" * 1000, b"\ndata: " + b"a" * 1000], ids=["line", "event"])
async def test_a_stream_that_never_ends_a_line_or_an_event_is_cut_at_the_reply_limit(world, monkeypatch, piece):
    with serving(lambda _: (200, {"Content-Type": "text/event-stream"}, b"data: " + piece * 9000)) as server:
        monkeypatch.setenv("NEXFORGE_BASE_URL", server.url)
        async with world.chat() as chat:
            assert "passed 8,000,000 bytes" in (await chat.send("Hi")).cause


async def test_an_unknown_ending_is_tried_only_three_times_since_each_try_is_billed(world):
    with pytest.raises(ModelError, match="odd"):
        await ask(world, say("Half", finish="odd"), patience=60)
    assert len(world.model.requests) == 3


async def test_a_server_that_has_no_finish_reason_at_all_ends_with_its_counts(world):
    chunks = {"choices": [{"delta": {"content": "Whole."}}]}, {"choices": [], "usage": {"prompt_tokens": 5}}, "[DONE]"
    assert (await ask(world, stream(*chunks))).text == "Whole."


def markup(bar):
    own = f"{bar}DSML{bar}"
    parameter = f'<{own} parameter name="at" string="true">x</{own} parameter>'
    return f'<{own} calls>\n<{own} invoke name="look">\n{parameter}\n</{own} invoke>\n</{own} calls>'


@pytest.mark.parametrize("bar", ["｜", "｜｜", "||"])
@pytest.mark.parametrize("lead", ["", "I will look.\n\n", "Let me see `x` now "])
@pytest.mark.parametrize("tools", [[TOOL], []], ids=["tools", "none"])
async def test_deepseeks_markup_is_a_call_and_is_never_shown(world, bar, lead, tools):
    world.model.script("*", say(lead + markup(bar)))
    reply = await complete(world, tools=tools)
    assert (reply.text, [(call.name, call.arguments) for call in reply.calls]) == (
        lead.strip(),
        [("look", '{"at": "x"}')],
    )
    assert "".join(each.text for each in world.seen(TextPiece)) == lead


async def test_broken_markup_goes_back_to_the_model_and_quoted_markup_is_an_answer(world):
    assert (await ask(world, say("So</｜｜DSML｜｜invoke>"))).calls[0].name == "unreadable"
    world.events.clear()
    quoted = f"It looks like this, where a < b:\n```\n{markup('｜')}\n```\n<"
    assert (await ask(world, say(quoted))).text == quoted == "".join(each.text for each in world.seen(TextPiece))
