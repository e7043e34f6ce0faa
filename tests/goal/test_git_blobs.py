"""The first snapshot of a project whose files git has."""

import contextlib
import sqlite3
import time
import zlib

import pytest

from nexforge.config.keys import Keys
from nexforge.snapshots.taking import Snapshots
from nexforge.tools.workspace import Workspace
from tests.world import FIX, KEY, RIGHT, WRONG, shell


@pytest.fixture(autouse=True)
def as_if_large(monkeypatch):
    monkeypatch.setattr("nexforge.snapshots.git_blobs.MIN_INDEX_BYTES", 0)


def settle():
    time.sleep(0.1)  # a file that is younger is read


def test_only_what_git_has_byte_for_byte_is_left_unread(world):
    files = {".gitattributes": b"*.crlf text\n*.upper filter=upper\n", "a.crlf": b"a\r\n", "a.upper": b"abc"}
    files |= {"edited.txt": b"old", "unwatched.txt": b"old", "greeting.py": WRONG.encode()}
    for name, content in files.items():
        world.put(name, content)
    world.git("init", "-q")
    world.git("config", "filter.upper.clean", "tr a-z A-Z")
    world.commit_all()
    world.git("update-index", "--assume-unchanged", "unwatched.txt")
    files |= {name: world.put(name, b"new").read_bytes() for name in ("edited.txt", "unwatched.txt")}
    settle()
    snapshots = Snapshots(Workspace(world.places, Keys()))
    first = snapshots.take()
    versions = {name: snapshots.version(name, first) for name in files}
    assert {name for name, each in versions.items() if each.digest.startswith("git")} == {
        ".gitattributes",
        "greeting.py",
    }
    world.put("greeting.py", RIGHT)
    assert {name: snapshots.content(each) for name, each in versions.items()} == files
    assert [each.name for each in snapshots.differences(first, snapshots.take())] == ["greeting.py"]
    world.put("greeting.py", WRONG)
    assert snapshots.differences(first, snapshots.take()) == []


async def test_the_start_comes_back_after_the_developer_has_deleted_git_and_holds_no_key(world):
    world.configure(goal={"sandbox": "off"})
    world.put("secret.txt", KEY)
    world.commit_all()
    settle()
    await world.run(FIX, shell("rm -rf .git secret.txt"))
    await world.roll_back(0)
    assert (world.read("greeting.py"), world.read("secret.txt")) == (WRONG, KEY)
    (store_file,) = world.home.glob("snapshots/*.sqlite")
    with contextlib.closing(sqlite3.connect(store_file)) as store:
        assert store.execute("pragma user_version").fetchone() == (2,)
        assert all(KEY.encode() not in zlib.decompress(data) for (data,) in store.execute("select data from blobs"))
