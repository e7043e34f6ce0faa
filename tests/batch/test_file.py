import pytest
import tomlkit
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from nexforge.base.errors import UserError
from nexforge.batch.file import read_batch

CLEAN = """budget_usd = 5
[defaults]
text = "修好问候"
checks = ["pytest"]
time_limit = "45m"
[[goal]]
project = "git@example.invalid:team/shop.git"
[[goal]]
name = "店铺"
project = "../shop"
checks = ["make test"]
max_rounds = 2
"""
ONE = '[[goal]]\nproject = "a"\ntext = "b"\n'


def read(world, content):
    file = world.root / "jobs.toml"
    file.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_batch(file, world.config())


def test_a_goal_has_the_defaults_unless_it_says_otherwise(world):
    batch = read(world, CLEAN)
    first, second = batch.entries
    assert (batch.budget_usd, first.name, first.checks, first.is_remote) == (5, "shop", ("pytest",), True)
    assert (second.checks, second.max_rounds, second.is_remote) == (("make test",), 2, False)
    assert second.terms.time_limit == 2700 and read(world, ONE).budget_usd == 10


@pytest.mark.parametrize(("project", "name"), [(".", None), ("a/..", None), ("..\\shop\\", "shop"), ("~no-one/x", "x")])
def test_a_goal_is_named_after_its_folder(world, project, name):
    assert read(world, f"[[goal]]\nproject = '{project}'\ntext = 'b'").entries[0].name == (name or world.root.name)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("gbk"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("[[goal]]", "[[Goals]]").replace("max_rounds", "Max-Rounds").replace("= 5", '= "5"'),
        CLEAN.replace('checks = ["pytest"]', 'check = "pytest"'),
        f"```toml\n{CLEAN}```\n",
    ],
)
def test_a_file_as_users_save_it_is_the_same_batch(world, saved):
    assert read(world, saved) == read(world, CLEAN)


@pytest.mark.parametrize(
    ("content", "told"),
    [
        ("", r"no \[\[goal"),
        ("[[goal]\n", "line 1"),
        ('[[goal]]\nproject = "a"\n', "#1: It has no `text`"),
        (ONE + 'cheks = ["x"]\n', "cheks. Did you mean goal.checks"),
        (ONE + ONE.replace('"a"', '"x/A"'), '#2: Another goal is named "A"'),
        (ONE + 'name = "../up"\n', "cannot name a folder"),
        (ONE + "time_limit = 30\n", "Give it a unit"),
        (ONE + "max_rounds = -1\n", "max_rounds"),
        (ONE + 'ref = "a\\nb"\n', "ref"),
        (ONE + 'checks = [" "]\n', "#1"),
        (ONE + 'developer = "a | b"\n', "No shell"),
        ("budget_usd = nan\n" + ONE, "budget_usd"),
        ("version = 2\n" + ONE, "version"),
        (ONE * 1001, "1000"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_mistake_is_named(world, content, told):
    with pytest.raises(UserError, match=told):
        read(world, content)


KEYS = st.sampled_from(["name", "project", "text", "ref", "checks", "max_rounds", "time_limit", "developer", "protect"])
VALUES = st.text("a./ \\1h", max_size=4) | st.integers(-1, 2) | st.booleans() | st.lists(st.text("a*", max_size=2))


@pytest.mark.slow
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.dictionaries(KEYS, VALUES, max_size=2), max_size=3))
def test_any_file_gives_a_message_or_goals_with_folders_of_their_own(world, tables):
    try:
        batch = read(world, tomlkit.dumps({"defaults": {"project": "a", "text": "b"}, "goal": tables}))
    except UserError as error:
        assert "jobs.toml" in str(error)
    else:
        folders = {(world.root / entry.name).resolve() for entry in batch.entries}
        assert len(folders) == len(tables) and {folder.parent for folder in folders} == {world.root}
