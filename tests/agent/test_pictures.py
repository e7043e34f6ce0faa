"""Pictures in a tool's result, on their way to the model and out of its context."""

import json

import pytest

from nexforge.events import HandedOff
from nexforge.providers.messages import ToolMessage
from tests.scripted_model import Reply, call, http_error, say
from tests.world import REPORT, picture

READ = call("read_file", path="shot.png")


def pictures_in(request):
    return json.dumps(request.messages).count("data:image/png")


@pytest.fixture(autouse=True)
def shot(world):
    world.put("shot.png", picture())


async def test_the_pictures_of_a_step_follow_all_its_results_and_are_saved_with_the_chat(world):
    both = Reply(calls=[*READ.calls, *call("read_file", path="greeting.py").calls])
    async with world.chat() as chat:
        await world.told(chat, both)
    *_, first, second, shown = world.to_developer[-1].messages
    assert first["content"] == "shot.png: a picture of 40x30 pixels." and "def greet" in second["content"]
    assert shown["role"] == "user" and [part["type"] for part in shown["content"]] == ["text", "image_url"]
    saved = [each for each in world.sessions.read(chat.session.id).messages if isinstance(each, ToolMessage)]
    assert [len(each.images) for each in saved] == [1, 0]


@pytest.mark.parametrize(
    "refusal",
    [
        http_error(400, "unknown variant `image_url`, expected `text`"),
        http_error(500, "image input is not supported - hint: you may need to provide the mmproj"),
        http_error(422, "content must be a string"),
    ],
)
async def test_a_model_whose_server_refuses_pictures_is_told_that_it_cannot_see(world, refusal):
    world.script(developer=[READ, refusal, REPORT])
    async with world.chat() as chat:
        assert (await chat.send("Look")).text == REPORT.text
    assert (
        not pictures_in(world.to_developer[-1]) and "you cannot be sent images: shot.png" in world.to_developer[-1].news
    )
    assert "takes no images" in world.notices


async def test_a_refusal_that_has_another_cause_does_not_leave_the_model_blind(world):
    world.script(developer=[READ, http_error(400, "no"), http_error(400, "no"), REPORT])
    async with world.chat() as chat:
        await chat.send("Look")
        await chat.send("Again")
    assert pictures_in(world.to_developer[-1]) == 1 and "takes no images" not in world.notices


@pytest.mark.parametrize(("name", "cause"), [("fake.png", "damaged"), ("../out.png", "outside the project")])
async def test_what_cannot_be_shown_is_named(world, name, cause):
    world.put("fake.png", "text")
    world.put("../out.png", picture())
    assert cause in await world.use("read_file", path=name)


async def look_at_many(world, count):
    for number in range(count):
        world.put(f"{number}.png", picture(colour=(number, 0, 0)))
    reads = [call("read_file", path=f"{number}.png") for number in range(count)]
    # The scripted server would count a picture's characters.
    world.script(developer=[Reply(**vars(each) | {"usage": (0, 0, 0)}) for each in [*reads, say("Seen.")]])
    async with world.chat() as chat:
        assert (await chat.send("Look at each")).text == "Seen."
    return [pictures_in(request) for request in world.to_developer]


async def test_old_pictures_leave_a_full_context_before_any_text_does(world):
    world.configure(models={"context_window": 24_000})
    counts = await look_at_many(world, 14)
    last = world.to_developer[-1].text
    assert not world.seen(HandedOff) and "context" not in world.to_developer[-1].news.lower()
    assert min(counts[1:]) == 1 and 5 < max(counts) < 12 and counts[-1] < 8
    assert "0.png: a picture" in last and "[No longer shown, to save space: 0.png]" in last


async def test_in_a_large_window_they_leave_many_at_a_time_so_that_the_cache_holds(world):
    assert await look_at_many(world, 20) == [*range(18), 5, 6, 7]
