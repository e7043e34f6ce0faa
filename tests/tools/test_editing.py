import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from nexforge.config.keys import MASK, Keys
from nexforge.events import ToolFinished
from nexforge.tools.changes import FileChange, plan_of
from nexforge.tools.editing import edit_file
from nexforge.tools.tool import ToolError
from nexforge.tools.workspace import Workspace
from tests.world import KEY, WRONG, has_mode


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
async def test_an_edit_keeps_the_encoding_the_line_ends_and_the_mode(world, encoding, end):
    file = world.put("tool.py", f"# 中文注释，不能损坏{end}a = 1{end}b = '旧'{end}".encode(encoding))
    file.chmod(0o751)
    await world.use("edit_file", path="tool.py", search="a = 1\nb = '旧'", replace="a = 2\nb = '新'\nc = 3")
    assert file.read_bytes() == f"# 中文注释，不能损坏{end}a = 2{end}b = '新'{end}c = 3{end}".encode(encoding)
    assert has_mode(file, 0o751)
    assert "+b = '新'" in world.seen(ToolFinished)[0].diff


@pytest.mark.slow
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(*[st.binary(max_size=40).map(lambda data: data.replace(b"\0", b"")) | st.text().map(str.encode)] * 2)
def test_whatever_surrounds_an_edit_stays_byte_for_byte(world, before, after):
    before, after = b" " + before.replace(b"\0", b"") + b"\n", b"\n" + after.replace(b"\0", b"")
    world.put("any", before + b"OLD-TEXT" + after)
    edit_file.function(Workspace(world.places, world.config().keys), "any", "OLD-TEXT", "NEW").carry_out()
    assert (world.project / "any").read_bytes() == before + b"NEW" + after


async def test_mixed_line_ends_stay_where_they_were(world):
    file = world.put("mixed", b"a\r\nb\nc\r\n")
    await world.use("edit_file", path="mixed", search="a\nb\nc", replace="x\ny\nz")
    assert file.read_bytes() == b"x\r\ny\nz\r\n"


async def test_half_of_a_gbk_character_is_not_a_match(world):
    file = world.put("gbk.txt", "中文注释 癨\n".encode("gbk"))
    assert b"\\" in file.read_bytes()
    assert "not found" in await world.use("edit_file", path="gbk.txt", search="\\", replace="/")


async def test_writing_over_a_file_keeps_its_conventions(world):
    file = world.put("notes.txt", "\ufeffa\r\nb\r\n")
    await world.use("write_file", path="notes.txt", content="c\nd\n")
    assert file.read_bytes() == "\ufeffc\r\nd\r\n".encode()


async def test_a_new_file_gets_its_folders(world):
    assert await world.use("write_file", path="a/b/new.txt", content="新\n") == "Created a/b/new.txt."
    assert world.read("a/b/new.txt") == "新\n"


async def test_an_edit_goes_through_a_link_inside_the_project(world):
    (world.project / "link.py").symlink_to("greeting.py")
    await world.use("edit_file", path="link.py", search="Hello", replace="Hi")
    assert (world.project / "link.py").is_symlink() and "Hi" in world.read("greeting.py")


@pytest.mark.parametrize(
    ("search", "advice"), [("e", "more than once"), ("", "empty"), ("return 'Hello'", 'line 2:\n    return "Hello"')]
)
async def test_a_search_that_is_not_unique_changes_nothing_and_says_what_to_do(world, search, advice):
    assert advice in await world.use("edit_file", path="greeting.py", search=search, replace="x")
    assert world.read("greeting.py") == WRONG


async def test_multi_edit_makes_all_in_order_or_none(world):
    edits = [
        {"path": "greeting.py", "search": "Hello", "replace": "Hi"},
        {"path": "./greeting.py", "search": "Hi", "replace": "Hey"},
    ]
    told = await world.use("multi_edit", edits=[*edits, {"path": "absent.py", "search": "a", "replace": "b"}])
    assert "Edit 3 of 3" in told and world.read("greeting.py") == WRONG
    await world.use("multi_edit", edits=edits)
    assert world.read("greeting.py") == WRONG.replace("Hello", "Hey")


def test_a_write_that_fails_takes_back_those_before_it(world):
    good = FileChange(world.project / "greeting.py", "greeting.py", WRONG.encode(), b"new")
    bad = FileChange(world.project / "test_greeting.py/under-a-file", "x", None, b"new")
    with pytest.raises(ToolError, match="nothing was changed"):
        plan_of(Workspace(world.places, Keys()), [good, bad]).carry_out()
    assert world.read("greeting.py") == WRONG


def test_a_file_that_changed_since_its_diff_was_shown_is_not_overwritten(world):
    stale = FileChange(world.project / "greeting.py", "greeting.py", b"older", b"new")
    with pytest.raises(ToolError, match="meantime"):
        plan_of(Workspace(world.places, Keys()), [stale]).carry_out()


async def test_a_masked_key_is_never_written_back(world):
    world.put(".env", f"KEY={KEY}\n")
    seen = await world.use("read_file", path=".env")
    assert seen == f"KEY={MASK}"
    assert "Error" in await world.use("write_file", path=".env", content=f"{seen}\nDEBUG=1\n")
    assert world.read(".env") == f"KEY={KEY}\n"


async def test_the_prompts_example_does_not_replace_a_real_file(world):
    example = 'def hello():\n    return "hello"\n'
    world.put("settings.json", '"hello"')
    world.put("hello.py", "def hello(): ...")
    assert "example" in await world.use("write_file", path="settings.json", content=example)
    await world.use("write_file", path="hello.py", content=example)
    assert (world.read("settings.json"), world.read("hello.py")) == ('"hello"', example)


@pytest.mark.parametrize("path", [".git/hooks/pre-commit", ".NexForge/config.toml", "dangling", "pipe", "."])
async def test_what_is_not_the_projects_own_file_is_not_written(world, path):
    (world.project / "dangling").symlink_to(world.root / "outside")
    os.mkfifo(world.project / "pipe")
    assert (await world.use("write_file", path=path, content="x")).startswith("Error")
    assert not (world.root / "outside").exists()


async def test_a_path_through_a_file_names_that_file(world):
    assert "greeting.py is a file" in await world.use("write_file", path="greeting.py/greet.py", content="")


@pytest.mark.parametrize(
    ("encoding", "old", "new"),
    [
        ("shift_jis", "# 在庫の上限を設定します", "# 注文の下限です"),
        ("euc_jp", "# 在庫の上限を設定します", "# 注文の下限です"),
        ("big5", "# 設定庫存的上限", "# 訂單的下限"),
        ("cp949", "# 재고의 상한을 설정합니다", "# 주문의 하한"),
        ("cp1251", "# Верхний предел запаса", "# Нижний предел"),
        ("cp1250", "# Horní mez zásob, včetně rezervy", "# Spodní mez à la crème"),
    ],
)
@pytest.mark.parametrize("tool", ["edit_file", "write_file"])
async def test_a_misread_file_takes_ascii_and_refuses_other_text(world, encoding, old, new, tool):
    file = world.put("stock.ini", f"{old}\nlimit = 40\n".encode(encoding))
    arguments = {"search": "40", "replace": f"40 {new}"} if tool == "edit_file" else {"content": new}
    assert "encoding is uncertain" in await world.use(tool, path="stock.ini", **arguments)
    await world.use("edit_file", path="stock.ini", search="40", replace="41")
    assert file.read_bytes() == f"{old}\nlimit = 41\n".encode(encoding)


@pytest.mark.parametrize(
    ("encoding", "old", "new"),
    [
        ("gbk", "# 设置库存的上限，超过后不再进货", "# 订单的下限"),
        ("cp1252", "# Größe der Blöcke", "# Höhe für später"),
    ],
)
async def test_a_file_whose_encoding_is_plain_takes_new_text_in_it(world, encoding, old, new):
    file = world.put("stock.ini", f"{old}\nlimit = 40\n".encode(encoding))
    await world.use("edit_file", path="stock.ini", search="40", replace=f"40 {new}")
    assert file.read_bytes() == f"{old}\nlimit = 40 {new}\n".encode(encoding)
