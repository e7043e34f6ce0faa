import pytest

from nexforge.tools import searching
from tests.world import KEY, REPORT

PACKAGES = "lib/python3.12/site-packages"


@pytest.fixture(params=["ripgrep", "our own search"])
def any_search(request, monkeypatch):
    if request.param != "ripgrep":
        monkeypatch.setattr(searching, "find_program", lambda name: None)


@pytest.mark.parametrize("folder", [f"../env/{PACKAGES}", f".venv/{PACKAGES}", "../node_modules", "../go/pkg/mod"])
async def test_an_installed_library_can_be_read_listed_and_searched_and_not_changed(world, any_search, folder):
    world.put(".venv/.gitignore", "*\n")
    file = world.put(f"{folder}/tea/brew.py", "def brew(): ...\n").resolve()
    assert await world.use("read_file", path=str(file)) == "def brew(): ..."
    assert (await world.use("list_dir", path=f"{folder}/tea")).endswith("/]\ntea/brew.py")
    assert (await world.use("search_content", pattern="brew", path=folder)).endswith("tea/brew.py\n1:def brew(): ...")
    if folder.startswith(".."):
        assert "outside the project" in await world.use("write_file", path=str(file), content="")


async def test_nothing_but_a_librarys_source_can_be_reached_that_way(world):
    world.put("../diary.txt", "private")
    world.put("../node_modules/tea/.npmrc", "private")
    world.put(world.home / "node_modules/a.js", "private")
    for path in ("../node_modules/../diary.txt", "../node_modules/tea/.npmrc", "../.nexforge/node_modules/a.js"):
        assert (await world.use("read_file", path=path)).startswith("Error")
    assert "private" not in await world.use("search_content", pattern="priv", path="../node_modules")
    (world.root / "node_modules/link.js").symlink_to(world.root / "diary.txt")
    assert (await world.use("read_file", path="../node_modules/link.js")).startswith("Error")


async def test_a_modules_name_leads_to_where_it_is_installed(world, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", str(world.root / "env"))
    file = world.put(world.root / f"env/{PACKAGES}/tea/brew.py", "")
    assert str(file) in await world.use("read_file", path="tea/brew.py")


@pytest.mark.parametrize("before", [40, 500, 200_000])
async def test_a_search_shows_the_match_in_a_long_line_and_no_part_of_a_key(world, any_search, before):
    world.put("min.js", "short\n" + "填 " * before + f"{KEY} " * 4 + "the grace period is 45 days" + " x" * 2000)
    told = await world.use("search_content", pattern="grace period")
    assert told.startswith("min.js\n2:") and "grace period is 45 days" in told and len(told) < 320
    assert "abcdef" not in told + await world.use("search_content", pattern="89abcdef01")


async def test_a_tool_that_cannot_work_here_is_not_offered(world):
    optional = {"git_status", "git_diff", "search_web"}
    world.script(developer=[REPORT])
    async with world.chat() as chat:
        await chat.send("Go")
    world.commit_all()
    world.configure(web={"search_provider": "searxng", "search_url": world.model.url})
    async with world.chat() as chat:
        await chat.send("Go")
    assert [each.tools & optional for each in world.to_developer] == [set(), optional]


async def test_an_edit_through_a_link_keeps_the_link(world):
    file = world.put("real.txt", "one")
    (hard := world.project / "hard.txt").hardlink_to(file)
    await world.use("edit_file", path="hard.txt", search="one", replace="2")
    assert hard.samefile(file) and world.read("real.txt") == "2"
    (world.project / "soft.txt").symlink_to("real.txt")
    await world.use("write_file", path="soft.txt", content="three")
    assert (world.project / "soft.txt").is_symlink() and world.read("hard.txt") == "three"


async def test_an_edit_of_an_installed_file_leaves_the_package_managers_store_alone(world):
    stored = world.put("../store/a.js", "one")
    (world.project / "node_modules").mkdir()
    (world.project / "node_modules/a.js").hardlink_to(stored)
    await world.use("edit_file", path="node_modules/a.js", search="one", replace="two")
    assert (stored.read_text(), world.read("node_modules/a.js")) == ("one", "two")
