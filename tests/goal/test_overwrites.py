"""A file that is too large for a snapshot comes back after a command has written into it."""

import sqlite3
from contextlib import closing

import pytest

from nexforge.commands import Rollback
from nexforge.system import spare_copy
from tests.chat.face import open_face
from tests.goal.test_losses import FILES, LARGE, WAIT, meanwhile_the_user
from tests.world import ACHIEVED, FIX, GO_ON, PLAN, PYTHON, REPORT, eventually, shell

only_traced = pytest.mark.parametrize("tracing", ["traced"], indirect=True)


@pytest.fixture
def world(world):
    world.put(".gitignore", "*.log\n*.db\ndata/\nnode_modules/\n")
    world.make_repository()
    return world


def database(world):
    return (world.project / "app.db").read_bytes()


def fill_a_large_folder(world):
    for number in range(2100):
        world.put(f"data/{number % 7}/{number}.csv", str(number))


def spare_copies(world):
    return [copy for copy in world.home.rglob("copies/*") if copy.name.isdigit()]


@pytest.mark.parametrize(
    "commands",
    [
        ["echo new > app.db"],
        ["echo 1 >> app.db", "echo 2 >> app.db"],
        ["echo new > app.db; rm app.db"],
        ["mv app.db old.db; echo new > old.db"],
        ["mv app.db old.db", "echo new > old.db"],
        ["rm app.db", "echo new > app.db", "echo more >> app.db"],
    ],
    ids=" then ".join,
)
async def test_an_overwritten_file_comes_back(world, tracing, commands):
    world.put("app.db", LARGE)
    await world.run(*map(shell, commands), FIX)
    told = await world.roll_back(0)
    assert database(world) == LARGE and (world.project / "app.db").stat().st_nlink == 1
    assert "app.db" not in told and not spare_copies(world)


@pytest.mark.slow
async def test_an_overwritten_file_in_a_large_folder_comes_back(world, tracing):
    fill_a_large_folder(world)
    await world.run(shell("true"), shell("echo new > data/3/10.csv"), shell("echo newer > data/3/10.csv"), FIX)
    await world.roll_back(0)
    assert world.read("data/3/10.csv") == "10"


@pytest.mark.slow
async def test_a_table_that_a_script_dropped_comes_back_if_traced_and_else_on_the_users_word(world, tracing):
    def rows():
        with closing(sqlite3.connect(world.project / "app.db")) as store:
            return store.execute("select count(*) from sqlite_master").fetchone()[0]

    with closing(sqlite3.connect(world.project / "app.db")) as store:
        store.execute("create table orders as select randomblob(2000000)")
    world.put("migrate.py", "import sqlite3\n\nsqlite3.connect('app.db').execute('drop table orders')\n")
    goal = await world.run(shell(f"{PYTHON} migrate.py"), FIX)
    assert ("app.db" in await goal.question_of_doubt(Rollback(0))) == (tracing == "untraced")
    await goal.send(Rollback(0))
    assert rows() == (tracing == "traced")
    await goal.send(Rollback(0, with_uncertain=True))
    assert rows() == 1


@pytest.mark.slow
async def test_each_round_and_the_undo_have_their_own_version(world, tracing):
    world.put("app.db", LARGE)
    world.script([PLAN, GO_ON, ACHIEVED], [shell("echo 1 >> app.db"), REPORT, shell("echo 2 >> app.db"), FIX, REPORT])
    await world.goal().run()
    steps = [(1, b"1\n"), ("undo", b"1\n2\n"), (0, b""), (0, b""), (2, b"1\n2\n"), (1, b"1\n"), (1, b"1\n"), (0, b"")]
    for target, end in steps:
        await world.roll_back(target)
        assert database(world).removeprefix(LARGE) == end, target


async def test_of_a_very_large_file_only_the_users_versions_are_kept(world, monkeypatch):
    monkeypatch.setattr("nexforge.snapshots.safekeeping.MAX_BYTES_EACH_TURN", len(LARGE))
    world.put("app.db", LARGE)
    world.script(developer=[shell("echo 1 >> app.db"), REPORT] * 3)
    async with open_face(world) as face:
        await face.type("First")
        await face.type("Second")
        world.put("app.db", LARGE + b"mine")
        await face.type("Third")
    assert sorted(file.read_bytes().removeprefix(LARGE) for file in world.home.rglob("lost/*")) == [b"", b"mine"]


async def test_a_second_rollback_does_not_bring_back_the_developers_packages(world, tracing):
    world.put("node_modules/left/index.js", "mine")
    await world.run(shell("rm -r node_modules; mkdir -p node_modules/left; echo 2 > node_modules/left/index.js"), FIX)
    for _ in range(2):
        await world.roll_back(0)
        assert world.read("node_modules/left/index.js") == "mine"


@pytest.mark.slow
@only_traced
async def test_the_users_write_stays_though_the_developer_had_opened_the_file(world, tracing):
    world.put("app.db", LARGE)
    meanwhile_the_user(world, lambda: world.put("app.db", LARGE + b"mine"))
    await world.run(shell(": <> app.db"), shell(WAIT), FIX)
    await world.roll_back(0)
    assert database(world) == LARGE + b"mine"


@pytest.mark.slow
async def test_the_users_later_write_is_named_and_comes_back_with_the_undo(world, tracing):
    world.put("app.db", LARGE)
    await world.run(shell("echo 1 >> app.db"), FIX)
    world.put("app.db", LARGE + b"mine")
    assert "an undo brings that back: app.db" in await world.roll_back(0) and database(world) == LARGE
    await world.roll_back("undo")
    assert database(world) == LARGE + b"mine"


async def test_a_deleted_file_that_the_user_has_made_again_stays(world, tracing):
    world.put("app.db", LARGE)
    await world.run(shell("rm app.db"), FIX)
    world.put("app.db", LARGE + b"mine")
    await world.roll_back(0)
    assert database(world) == LARGE + b"mine"


@pytest.mark.slow
def test_what_a_command_overwrote_before_a_kill_comes_back(world, tracing):
    world.put("app.db", LARGE)
    world.script([PLAN], [shell(f"echo new > app.db; {WAIT}")])
    process = world.start("goal", "run", "Tidy", "--check", "true", "--yes")
    eventually(lambda: world.has("in.log"))
    process.kill()
    world.finish(process)
    world.put("go.log", "")
    assert world.nf("goal", "rollback", "0", "--yes").returncode == 0 and database(world) == LARGE


async def test_rewind_goes_back_to_what_the_user_saved_between_two_turns(world):
    world.put("app.db", LARGE)
    world.script(developer=[shell(": <> app.db"), REPORT, shell("echo new > app.db"), REPORT])
    async with open_face(world) as face:
        await face.type("Look")
        world.put("app.db", LARGE + b"mine")
        await face.type("Reset it")
        await face.type("/rewind", 0, FILES, True)
    assert database(world) == LARGE + b"mine" and not spare_copies(world)


@pytest.mark.slow
@only_traced
async def test_the_tracer_copies_neither_packages_nor_gits_files_nor_what_is_only_read(world, tracing):
    world.put("app.db", LARGE)
    world.put("node_modules/left/index.js", "1")
    seen = []
    meanwhile_the_user(world, lambda: seen.append(spare_copies(world)))
    writes = "cat app.db >/dev/null; echo 2 > node_modules/left/index.js; git commit -qm more --allow-empty"
    await world.run(shell(f"{writes}; {WAIT}"), FIX)
    assert seen == [[]]


@pytest.mark.parametrize(("limit", "value"), [("MAX_BYTES", len(LARGE) - 1), ("MAX_SHARE_OF_FREE_ROOM", 0)])
async def test_a_file_past_a_limit_is_not_copied_and_the_rollback_names_it(world, monkeypatch, limit, value):
    monkeypatch.setattr(spare_copy, limit, value)
    world.configure(goal={"sandbox": "off"})
    world.put("app.db", LARGE)
    await world.run(shell("echo new > app.db"), FIX)
    assert "lack a copy: app.db" in await world.roll_back(0)
