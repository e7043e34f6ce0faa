"""`write_file` never destroys a change that the model has not seen."""

import pytest

from tests.scripted_model import call
from tests.world import ACHIEVED, FIX, GO_ON, PLAN, REPORT, RIGHT, WRONG, meanwhile, shell, write

READ, REWRITE = call("read_file", path="greeting.py"), write("greeting.py", RIGHT)
MINE = f"{WRONG}# mine\n"


def after_the_user_saved(world, step):
    return meanwhile(lambda: world.put("greeting.py", MINE), step)


@pytest.mark.parametrize(
    "sight", [READ, call("read_file", path="./greeting.py", end_line=1), shell("cat greeting.py"), FIX, REWRITE]
)
async def test_a_write_over_an_unseen_change_is_refused_until_the_file_is_read_again(world, sight):
    async with world.chat() as chat:
        _, refusal = await world.told(chat, sight, after_the_user_saved(world, REWRITE))
        assert "changed since you last read it" in refusal and world.read("greeting.py") == MINE
        await world.told(chat, READ, REWRITE)
    assert world.read("greeting.py") == RIGHT


async def test_an_edit_of_one_part_does_not_count_as_seeing_the_rest(world):
    async with world.chat() as chat:
        await world.told(chat, READ, after_the_user_saved(world, FIX), REWRITE)
    assert world.read("greeting.py") == f"{RIGHT}# mine\n"


async def test_the_models_own_writes_and_an_undo_need_no_new_read(world):
    async with world.chat() as chat:
        await world.told(chat, write("greeting.py", "a = 1"), write("greeting.py", "a = 2"))
        chat.undo()
        await world.told(chat, FIX, write("greeting.py", "a = 3"))
    assert world.read("greeting.py") == "a = 3"


async def test_a_write_of_what_the_file_holds_already_is_not_refused(world):
    async with world.chat() as chat:
        _, told, _ = await world.told(chat, READ, after_the_user_saved(world, write("greeting.py", MINE)), REWRITE)
    assert told.startswith("Nothing changed") and world.read("greeting.py") == RIGHT


async def test_a_chat_that_is_continued_remembers_what_was_read(world):
    async with world.chat() as chat:
        await world.told(chat, READ)
    world.put("greeting.py", MINE)
    async with world.chat(session=world.sessions.last()) as chat:
        await world.told(chat, REWRITE)
    assert world.read("greeting.py") == MINE


async def test_the_directors_read_does_not_count_for_the_developer_of_a_resumed_goal(world):
    world.script([PLAN, GO_ON], [READ, REPORT])
    await world.goal(max_rounds=1).run()
    world.put("greeting.py", MINE)
    world.script([READ, GO_ON, ACHIEVED], [REWRITE, REPORT])
    await world.resume("Look at the file.", max_rounds=2).run()
    assert world.read("greeting.py") == MINE and "changed since" in world.to_developer[-1].news
