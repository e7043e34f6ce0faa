import itertools
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexforge.agent.history import made_valid
from nexforge.agent.token_estimates import GAP, estimated_tokens, shortened_to
from nexforge.agent.turn import TurnFailure
from nexforge.base.errors import UserError
from nexforge.chat.handoffs import background
from nexforge.events import ContextFilled, HandedOff, Replied, TextPiece
from nexforge.providers.messages import AssistantMessage, ToolCall, ToolMessage, UserMessage
from tests.agent.long_work import WINDOW, asks_for_handoff, is_extension, long_work
from tests.scripted_model import Reply, call, http_error, say
from tests.world import REPORT, shell

ASK = "Number the parts, 逐字保留."


@pytest.fixture(autouse=True)
def small_window(world):
    world.configure(models={"context_window": WINDOW})


def at(*percents):
    """Steps whose requests the provider counts at so much of a window of a million."""
    return [Reply(calls=[("list_jobs", "{}")], usage=(round(percent * 10_000), 0, 1)) for percent in percents]


async def warnings_in(world, steps, **context):
    world.configure(models={"context_window": 1_000_000}, context=context)
    world.script(developer=[*steps, say("Handed."), REPORT])
    async with world.chat() as chat:
        await chat.send(ASK)
    return ["".join(re.findall(r"\[Context (\w)", request.news)) for request in world.to_developer[1 : len(steps) + 1]]


async def test_the_model_is_warned_at_once_then_after_five_calls_or_when_it_gets_worse(world):
    told = await warnings_in(world, at(64, 65, 66, 67, 68, 69, 70, 75, 76), threshold=90)
    assert told == ["", "w", "", "", "", "", "w", "c", ""]
    assert all(is_extension(later, earlier) for earlier, later in itertools.pairwise(world.to_developer[:10]))


async def test_the_warnings_can_be_turned_off(world):
    assert await warnings_in(world, at(65, 80), threshold=90, warnings=False) == ["", ""]


async def test_what_the_model_says_when_told_to_hand_off_is_not_its_answer(world):
    await warnings_in(world, at(80), threshold=90)
    assert [each.text for each in world.seen(Replied) if each.final] == [REPORT.text]
    assert "Handed." in world.to_developer[-1].news and len(world.to_developer) == 3


@pytest.mark.parametrize(("percent", "hands_off"), [(39.99, False), (40.01, True)])
async def test_the_handoff_comes_above_the_threshold(world, percent, hands_off):
    await warnings_in(world, at(percent), threshold=40)
    assert asks_for_handoff(world.to_developer[1]) == hands_off


@pytest.mark.slow
async def test_a_long_turn_goes_on_from_handoffs_and_all_of_it_stays_on_disk(world):
    world.script(developer=[say("Noted."), call("run_background", command="sleep 300"), long_work(30)])
    async with world.chat() as chat:
        await chat.send("Use tabs throughout.")
        assert (await chat.send(ASK)).text == REPORT.text
    requests = world.to_developer[1:]
    assert len(world.read("parts").split()) == 30 and max(each.prompt_tokens for each in requests) < 0.85 * WINDOW
    assert all(ASK in each.text and "Use tabs throughout." in each.text for each in requests)
    asked = [place for place, each in enumerate(requests) if asks_for_handoff(each)]
    assert len(asked) == len(world.seen(HandedOff)) == 3
    for number, place in enumerate(asked, 1):
        before, request, after = requests[place - 1 : place + 2]
        assert is_extension(request, before) and request.body["tool_choice"] == "none"
        assert all(part in request.news for part in ("not done", "unverified", "next step", "still running"))
        assert (
            len(after.messages) == 2 and f"Handoff number {number}." in after.news and "job 1: sleep 300" in after.news
        )
    assert not any("Handoff" in piece.text for piece in world.seen(TextPiece))

    again = world.sessions.last()
    assert sum(isinstance(each, ToolMessage) for each in again.messages) == 31
    assert again.to_send() == chat.session.to_send() and again.counted[0] == requests[-1].prompt_tokens
    assert again.title == "Use tabs throughout."


async def test_the_gauge_gets_the_providers_count(world):
    world.script(developer=[say("Hi", usage=(1234, 0, 5))])
    async with world.chat() as chat:
        await chat.send("Hi")
    assert world.seen(ContextFilled) == [ContextFilled("assistant", 1234, WINDOW, "declared", estimated=False)]


@pytest.mark.slow
@pytest.mark.parametrize("refusal", ["This model's maximum context length is {window} tokens.", "prompt is too long"])
async def test_a_refusal_for_length_teaches_the_window_and_the_work_goes_on(world, refusal):
    world.configure(models={"context_window": 0})
    world.model.window, world.model.too_long = WINDOW, refusal
    world.script(developer=[long_work(40)])
    async with world.chat() as chat:
        assert (await chat.send(ASK)).text == REPORT.text
        assert WINDOW <= chat.client.window.tokens < 1.3 * WINDOW and "trying again" in world.notices
    assert sum(each.prompt_tokens > WINDOW for each in world.to_developer) == 1
    assert len(world.read("parts").split()) == 40


async def test_a_message_larger_than_the_window_fails_at_once_and_costs_the_chat_nothing(world):
    world.model.window = WINDOW
    world.script(developer=[say("First answer."), REPORT])
    async with world.chat() as chat:
        await chat.send("First.")
        outcome = await chat.send("word " * 100_000)
        assert isinstance(outcome, TurnFailure) and "cannot be shortened" in outcome.cause
        assert len(world.to_developer) == 2
        await chat.send("Second.")
    assert [each["content"] for each in world.to_developer[-1].messages[1:]] == ["First.", "First answer.", "Second."]


async def test_a_server_that_refuses_everything_is_given_up_on(world):
    world.script(developer=[shell("true"), http_error(400, "context_length_exceeded")])
    async with world.chat() as chat:
        assert isinstance(await chat.send(ASK), TurnFailure)
    assert len(world.to_developer) <= 8


async def test_a_request_that_leaves_no_room_for_work_does_not_hand_off_for_ever(world):
    world.model.window = WINDOW
    world.script(developer=[long_work(200)])
    async with world.chat() as chat:
        outcome = await chat.send("word " * 9500)
    assert "cannot be shortened" in outcome.cause and len(world.seen(HandedOff)) <= 2 and len(world.to_developer) < 30


async def test_a_handoff_that_frees_nothing_by_the_providers_count_is_not_repeated(world):
    steps = iter([Reply(calls=[("list_jobs", "{}")], usage=(14_400, 0, 1))] * 20)
    world.script(developer=[lambda request: say("Handed.") if asks_for_handoff(request) else next(steps, REPORT)])
    async with world.chat() as chat:
        assert (await chat.send(ASK)).text == REPORT.text
    assert len(world.seen(HandedOff)) == 1


async def test_one_steps_results_cannot_overflow_the_window(world):
    world.put("big.txt", "一行很长的中文文本\n" * 5000)
    world.script(developer=[Reply(calls=[("read_file", json.dumps({"path": "big.txt"}))] * 6), REPORT])
    async with world.chat() as chat:
        await chat.send(ASK)
    assert (
        world.to_developer[-1].prompt_tokens < 0.35 * WINDOW and "ask for a smaller part" in world.to_developer[-1].news
    )


@pytest.mark.parametrize("reply", [say(""), call("list_jobs")])
async def test_where_the_model_writes_no_handoff_the_program_does(world, reply):
    world.script(developer=[long_work(15, handoff=reply)])
    async with world.chat() as chat:
        assert (await chat.send(ASK)).text == REPORT.text
    assert "wrote no handoff" in world.notices and "- run_shell seq 100000" in world.to_developer[-1].text


async def test_a_handoff_that_fails_loses_nothing(world):
    world.script(developer=[long_work(15, handoff=http_error(401))])
    async with world.chat() as chat:
        assert isinstance(await chat.send(ASK), TurnFailure) and chat.session.context == chat.session.messages
        world.script(developer=[say("The handoff."), http_error(400, "no"), REPORT])
        assert isinstance(await chat.send("A refused one."), TurnFailure)
        await chat.send("Go on.")
    last = world.to_developer[-1].text
    assert ASK in last and "The handoff." in last and last.endswith("Go on.") and "A refused one." not in last


async def test_compacting_needs_the_models_own_handoff(world):
    world.script(developer=[say("An answer."), say(""), say("The handoff."), REPORT])
    async with world.chat() as chat:
        with pytest.raises(UserError, match="nothing to hand off"):
            await chat.compact("")
        await chat.send(ASK)
        with pytest.raises(UserError, match="as it was"):
            await chat.compact("")
        await chat.compact("the port number")
        assert "the port number" in world.to_developer[-1].news and "An answer." in world.to_developer[-1].text
        await chat.send("Next.")
    last = world.to_developer[-1].text
    assert ASK in last and "The handoff." in last and "An answer." not in last


def test_the_first_message_and_the_newest_that_fit_are_carried_whole():
    said = ["the goal", *(f"{number} " + "x" * 300 for number in range(50)), "y" * 9000, "the last"]
    carried = background(said, "the plan", tokens=500)
    assert len(carried) < 2200 and "messages are left out" in carried and "yy" not in carried
    assert all(text in carried for text in ("the goal", said[50], "the last", "the plan"))


TEXTS = st.builds(str.__mul__, st.sampled_from(["a", "字"]), st.integers(1, 30_000))
STEPS = st.one_of(
    TEXTS.map(lambda text: [UserMessage(text)]),
    st.builds(
        lambda said, got: [AssistantMessage(said, calls=(ToolCall("1", "t", "{}"),)), ToolMessage("1", got)],
        TEXTS,
        TEXTS,
    ),
)


@given(TEXTS, st.lists(STEPS, max_size=6), st.integers(0, 40_000), st.booleans())
def test_a_squeezed_history_is_valid_and_fits_or_is_its_first_message_alone(first, steps, tokens, first_whole):
    messages = made_valid([UserMessage(first), *itertools.chain(*steps)])
    result = shortened_to(messages, tokens, first_whole)
    assert made_valid(result) == result and (not first_whole or result[0].text.startswith(messages[0].text))
    assert estimated_tokens(result) <= tokens or (
        len(result) == 1 and (len(messages) == 1 or result[0].text.endswith(GAP.text))
    )
