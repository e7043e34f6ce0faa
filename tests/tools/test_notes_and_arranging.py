import pytest

from tests.world import KEY, WRONG


async def test_notes_are_found_by_scope_in_both_languages_best_first(world):
    await world.use("kb_write", title="Deploys", content=f"Deploy with the blue runbook and {KEY}.")
    await world.use("kb_write", title="../../tea", content="部署之前先备份数据库。Blue tea.", scope="Global")
    both = await world.use("kb_search", query="blue deployment")
    assert both.index("runbook") < both.index("Blue tea") and KEY not in world.read(".nexforge/notes/note-deploys.md")
    assert "备份" in await world.use("kb_search", query="怎么备份")
    assert "Nothing" in await world.use("kb_search", query="备份", scope="project")
    assert [file.name for file in (world.home / "notes").iterdir()] == ["note-tea.md"]


async def test_a_note_of_the_same_title_is_added_to_and_never_replaced(world):
    for content in ("One.", "Two.", "One."):
        await world.use("kb_write", title="T", content=content)
    assert world.read(".nexforge/notes/note-t.md") == "# T\n\nOne.\n\nTwo.\n"


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("move", {"source": "greeting.py", "destination": "test_greeting.py"}, "exists"),
        ("copy", {"source": "test_greeting.py", "destination": "greeting.py"}, "exists"),
        ("move", {"source": "greeting.py", "destination": "../out.py"}, "outside"),
        ("copy", {"source": "link/auth.toml", "destination": "keys"}, "outside"),
        ("move", {"source": "lib", "destination": "lib/inner"}, "into itself"),
        ("delete", {"path": "."}, "project itself"),
        ("delete", {"path": "lib/.."}, "project itself"),
        ("delete", {"path": ".git"}, "belongs to git"),
        ("create_dir", {"path": ".nexforge/plugins"}, "belongs to git or to NexForge"),
    ],
)
async def test_nothing_is_overwritten_and_nothing_leaves_the_project(world, tool, arguments, cause):
    world.put("lib/a.py", "")
    world.put(".git/HEAD", "")
    (world.project / "link").symlink_to(world.home)
    assert cause in await world.use(tool, **arguments) and world.read("greeting.py") == WRONG


async def test_deleting_a_link_leaves_what_it_points_to(world):
    outside = world.put(world.root / "outside/file", "kept")
    (world.project / "link").symlink_to(outside.parent)
    await world.use("delete", path="link")
    assert outside.read_text() == "kept" and not (world.project / "link").is_symlink()
