import contextlib
import os
import shutil
import sqlite3

import pytest

from nexforge.tools.builtin import READ_ONLY_TOOLS
from tests.world import RIGHT


@pytest.fixture(params=["ripgrep", "plain"])
def search(request, world, monkeypatch):
    if request.param == "plain":
        monkeypatch.setenv("PATH", str(world.root / "empty"))
    elif not shutil.which("rg"):
        pytest.skip("ripgrep is not installed")
    return lambda pattern, **more: world.use("search_content", pattern=pattern, **more)


@pytest.mark.parametrize("tool", [tool for tool in READ_ONLY_TOOLS if tool.name != "git_status"], ids=lambda t: t.name)
@pytest.mark.parametrize("path", ["../secret.txt", "link/secret.txt", "{root}/secret.txt", "~/secret.txt"])
async def test_no_tool_reads_outside_the_project(world, tool, path):
    world.put(world.root / "secret.txt", "private")
    (world.project / "link").symlink_to(world.root)
    required = dict.fromkeys(tool.parameters.get("required", []), "x")
    assert "outside the project" in await world.use(tool.name, **required | {"path": path.format(root=world.root)})


async def test_a_long_file_is_read_in_whole_lines_and_says_where_to_go_on(world):
    world.put("long.txt", "".join(f"line {n}\n" for n in range(1, 10_001)))
    *_, last, note = (await world.use("read_file", path="long.txt")).split("\n")
    assert note.endswith(f"start_line={int(last.split()[1]) + 1}]")
    told = await world.use("read_file", path="long.txt", start_line="2", end_line=3)
    assert told == "2:line 2\n3:line 3\n[lines 2-3 of 10000]"


async def test_what_is_not_text_is_named_as_such(world):
    world.put("data.bin", b"\x89\0\0")
    getattr(os, "mkfifo", os.mkdir)(world.project / "pipe")
    told = [await world.use("read_file", path=path) for path in ("data.bin", "pipe", ".", "absent", "a\0b")]
    for cause, text in zip(
        ["binary", "not a file" if os.name != "nt" else "folder", "folder", "does not exist", "not a usable"],
        told,
        strict=True,
    ):
        assert cause in text


async def test_listing_and_finding_follow_nested_ignore_files(world):
    world.put(".gitignore", "\ufeff*.log\r\nbuild/\r\n!\r\n")
    world.put("sub/.gitignore", "!keep.log")
    for name in ("a.log", "build/x.py", "sub/keep.log", "sub/b.log", "sub/c.ts", "node_modules/m.ts"):
        world.put(name, "")
    assert (await world.use("list_dir", path="sub")).split() == ["sub/.gitignore", "sub/c.ts", "sub/keep.log"]
    assert "build" not in await world.use("list_dir", recursive=True)
    assert (await world.use("search_files", pattern="*.{log,ts}")).split() == ["sub/c.ts", "sub/keep.log"]
    assert await world.use("search_files", pattern="TEST_") == "test_greeting.py"


async def test_search_leaves_out_ignored_files_and_links_whatever_the_glob(world, search):
    world.put(".gitignore", "hidden.txt")
    world.put(world.root / "outside.txt", "needle")
    (world.project / "link.txt").symlink_to(world.root / "outside.txt")
    for name in ("hidden.txt", ".github/seen.txt", "node_modules/a.txt"):
        world.put(name, "hay\nneedle\n")
    for glob in ("", "*", "*.txt", "**/*.{txt,md}", ".github/*", "!*.py"):
        assert await search("need.e", glob=glob) == ".github/seen.txt\n2:needle"
    assert await search("needle", glob="*.py") == "No matches."


async def test_search_gives_context_and_takes_a_pattern_that_looks_like_a_flag(world, search):
    world.put("src/a.txt", "one\r\n--files\r\nthree\r\nfour\r\n")
    assert await search("--files$", path="src/a.txt", context=1) == "src/a.txt\n1-one\n2:--files\n3-three"


async def test_search_finds_chinese_in_utf_8_and_in_gbk(world, search):
    world.put("new.txt", "这里是中文注释\n")
    world.put("old.txt", "这里是中文注释\n".encode("gbk"))
    assert await search("中文") == "new.txt\n1:这里是中文注释\nold.txt\n1:这里是中文注释"


async def test_search_reports_a_bad_pattern_and_caps_a_flood(world, search):
    world.put("many.txt", "needle\n" * 5000)
    assert "regex parse error" in await search("(")
    told = await search("needle")
    assert told.count("\n") == 300 and "narrow" in told


async def test_inspect_text_counts_lines_of_one_shape(world):
    world.put("app.log", "start\r\nerror 1\r\nerror 22\r\n")
    told = await world.use("inspect_text", path="app.log", head=1)
    assert told.startswith("3 lines, 26 bytes, utf_8, CRLF") and "2x error #" in told and told.endswith("\nstart")


async def test_git_tools_show_changes_and_write_nothing(world):
    assert "not a git repository" in await world.use("git_diff")
    world.commit_all()
    world.put("greeting.py", RIGHT)
    index = (world.project / ".git/index").read_bytes()
    assert " M greeting.py" in await world.use("git_status")
    assert "+    return f" in await world.use("git_diff")
    assert await world.use("git_diff", staged=True) == await world.use("git_diff", path="--output=x") == "No changes."
    assert (world.project / ".git/index").read_bytes() == index and not world.has("x")


@pytest.mark.parametrize(
    "content",
    [
        '名称,价格\n茶壶,"3,5"\n'.encode("utf-8-sig"),
        "名称;价格\r\n茶壶;3,5\r\n".encode("gbk"),
        "名称\t价格\r\n茶壶\t3,5\r\n".encode("utf-16"),
        "sep=;\n名称;价格\n\n茶壶;3,5\n;\n",
        "Stock, autumn\n\n名称;价格\n茶壶;3,5\n",
        "名称;价格;\n茶壶;3,5;\n",
        "Stock;\n名称;价格\n茶壶;3,5\n",
    ],
    ids=range(7),
)
async def test_a_csv_reads_the_same_however_it_was_saved(world, content):
    world.put("stock.csv", content)
    told = await world.use("read_csv", path="stock.csv")
    assert "1 rows, 2 columns" in told and told.endswith('\n名称,价格\n茶壶,"3,5"')


@pytest.fixture
def shop(world):
    with contextlib.closing(sqlite3.connect(world.project / "shop #1.db")) as database:
        database.executescript("pragma journal_mode = wal; create table item(name); insert into item values ('pot')")
    return lambda query, **more: world.use("query_sqlite", path="shop #1.db", query=query, **more)


@pytest.mark.parametrize(
    "query",
    [
        "delete from item",
        "vacuum into 'copy.db'",
        "attach 'new.db' as new",
        "pragma user_version = 3",
        "select 1; select 2",
    ],
)
async def test_a_query_cannot_write(world, shop, query):
    files = {file: file.read_bytes() for file in world.project.iterdir()}
    assert (await shop(query)).startswith("Error")
    assert await shop("select name from item") == "name\npot"
    assert {file: file.read_bytes() for file in world.project.iterdir()} == files


async def test_a_query_can_describe_tables_and_an_endless_one_is_cut(shop, monkeypatch):
    endless = "with recursive n(i) as (select 1 union all select i + 1 from n) select {} from n"
    assert "0,name" in await shop("PRAGMA table_info(item)")
    assert await shop("select value from json_each('[7]')") == "value\n7"
    assert await shop(endless.format("i"), rows=2) == "i\n1\n2\n[only the first 2 rows]"
    monkeypatch.setattr("nexforge.tools.tables.QUERY_TIMEOUT", 0.1)
    assert "interrupted" in await shop(endless.format("count(*)"))
