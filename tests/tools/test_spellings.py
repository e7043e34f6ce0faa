"""Names that differ only by a no-break space, or by the form of an accent."""

import pytest

TWINS = [("Notes 9.41\u202fAM.txt", "Notes 9.41 AM.txt"), ("cafe\u0301/a b.txt", "caf\xe9/a\xa0b.txt")]


def names_in(world):
    return sorted(path.relative_to(world.project).as_posix() for path in world.project.rglob("*.txt"))


@pytest.mark.parametrize(("real", "typed"), TWINS)
async def test_such_a_name_is_found_and_no_twin_is_made(world, real, typed):
    world.put(real, "Old")
    assert await world.use("read_file", path=typed) == "Old"
    assert await world.use("search_files", pattern=typed) == real
    await world.use("write_file", path=typed, content="New")
    assert "exists" in await world.use("copy", source="greeting.py", destination=typed)
    assert names_in(world) == [real] and world.read(real) == "New"


async def test_a_file_can_be_given_the_plain_spelling(world):
    real, typed = TWINS[0]
    world.put(real, "")
    await world.use("move", source=real, destination=typed)
    assert names_in(world) == [typed]


async def test_where_several_look_alike_each_is_offered(world):
    world.put("a\xa0b.txt", "")
    world.put("a\u202fb.txt", "")
    told = await world.use("write_file", path="a b.txt", content="")
    assert r"a\xa0b.txt" in told and r"a\u202fb.txt" in told and len(names_in(world)) == 2
