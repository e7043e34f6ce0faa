"""The archive and the snapshots."""

import contextlib
import os
import shutil
import sqlite3
import tempfile
import zlib
from datetime import datetime
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nexforge.base.errors import UserError
from nexforge.config.keys import Keys
from nexforge.config.places import Places
from nexforge.goal.store.archive import move_to_archive
from nexforge.snapshots.store import store_of
from nexforge.snapshots.taking import MAX_FILE_BYTES, Snapshots
from nexforge.tools.workspace import Workspace
from tests.world import KEY, WRONG


@pytest.fixture
def snapshots(world):
    return Snapshots(Workspace(world.places, world.config().keys))


def test_archives_of_one_second_keep_their_order_and_overwrite_nothing(world):
    names = []
    for number, label in enumerate(["stopped", "achieved"] * 6):
        folder = world.put(".nexforge/goal/rounds/001.md", "x" * number).parent.parent
        names.append(move_to_archive(world.places, folder, label, datetime(2026, 12, 25, 10, 15)).name)
    world.put(".nexforge/goal_archive/my notes/a.txt", "not an archive")
    assert names[:3] == ["20261225-101500-stopped", "20261225-101500-achieved-1", "20261225-101500-stopped-2"]
    listed = [(archive.name, archive.rounds, archive.bytes) for archive in world.goals.archives()]
    assert listed == [(name, 1, number) for number, name in enumerate(names)][::-1]


def test_an_unchanged_tree_is_the_same_snapshot(world, snapshots):
    first = snapshots.take()
    world.put("greeting.py", WRONG)
    world.put("__pycache__/x.pyc", "ignored")
    assert snapshots.take() == first


def test_an_edit_that_keeps_size_and_time_is_seen(world, snapshots):
    file = world.project / "greeting.py"
    first, status = snapshots.take(), file.stat()
    file.write_text(WRONG.replace("Hello", "Howdy"))
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    [difference] = snapshots.differences(first, snapshots.take())
    assert snapshots.content(difference.before) == WRONG.encode() and b"Howdy" in snapshots.content(difference.after)


def test_nested_repositories_odd_names_links_and_modes_are_seen(world, snapshots):
    first = snapshots.take()
    world.git("init", "-q", "vendor")
    world.put("vendor/lib.py", "x")
    world.put(os.fsdecode(b"odd\xff"), "x")
    (world.project / "link").symlink_to(world.root)
    (world.project / "greeting.py").chmod(0o755)
    os.mkfifo(world.project / "pipe")
    names = [difference.name for difference in snapshots.differences(first, snapshots.take())]
    assert names == ["greeting.py", "link", os.fsdecode(b"odd\xff"), "vendor/lib.py"]


def test_a_change_that_was_taken_back_is_no_difference(world, snapshots):
    first = snapshots.take()
    world.put("passing.txt", "x")
    snapshots.take()
    (world.project / "passing.txt").unlink()
    assert snapshots.differences(first, snapshots.take()) == []


def test_a_file_of_great_size_is_noticed_and_not_copied(world, snapshots):
    first = snapshots.take()
    os.truncate(world.put("file", ""), MAX_FILE_BYTES + 1)
    [difference] = snapshots.differences(first, snapshots.take())
    assert snapshots.content(difference.after) is None


def test_a_key_in_a_file_is_not_stored_and_comes_back_only_where_it_is_known(world):
    known = Snapshots(Workspace(world.places, world.config().keys, "0" * 16))
    world.put("settings", f"key={KEY}")
    version = known.version("settings", known.take())
    with contextlib.closing(sqlite3.connect(store_of(world.places, "0" * 16))) as store:
        assert not any(KEY.encode() in zlib.decompress(data) for (data,) in store.execute("select data from blobs"))
    assert known.content(version) == f"key={KEY}".encode()
    assert Snapshots(Workspace(world.places, Keys(), "0" * 16)).content(version) is None


def test_a_new_ignore_rule_hides_new_by_products_and_none_of_the_first_files(world, snapshots):
    world.put("build/first.txt", "x")
    first = snapshots.take()
    for name in ("build/first.txt", "build/litter.txt", "env/pyvenv.cfg", "env/lib/a.py", "greeting.py"):
        world.put(name, "y")
    world.put(".gitignore", "build/\n*.py\n")
    names = [difference.name for difference in snapshots.differences(first, snapshots.take())]
    assert names == [".gitignore", "build/first.txt", "greeting.py"]


def test_what_a_hurried_snapshot_misses_the_next_one_has(world, snapshots, monkeypatch):
    monkeypatch.setattr("nexforge.snapshots.scanning.MANY_FILES", 0)
    monkeypatch.setattr("nexforge.snapshots.scanning.is_too_fresh", lambda _: False)
    monkeypatch.setattr("nexforge.snapshots.taking.is_too_fresh", lambda _: False)
    quiet = world.put("quiet/file", "x")
    first = snapshots.take()
    quiet.write_text("in place")
    world.put("new/file", "x")
    assert [each.name for each in snapshots.differences(first, snapshots.take(may_hurry=True))] == ["new/file"]
    second = snapshots.take()
    assert [each.name for each in snapshots.differences(first, second)] == ["new/file", "quiet/file"]
    quiet.write_text("in place again")
    assert snapshots.take(may_hurry=True) != second


NAMES = st.sampled_from(["a", "b", "d/a", "d/b", "d/e/a", "f/a"])
STEPS = st.tuples(st.sampled_from(["write", "write", "remove", "remove its folder", "restart"]), NAMES)


@pytest.mark.slow
@settings(max_examples=40)
@given(st.lists(STEPS, max_size=12))
def test_after_any_edits_a_snapshot_is_what_is_on_disk(steps):
    with tempfile.TemporaryDirectory() as scratch, mock.patch("nexforge.snapshots.scanning.MANY_FILES", 1):
        root = Path(scratch, "project")
        root.mkdir()
        workspace = Workspace(Places(root, Path(scratch, "home")), Keys())
        store = Snapshots(workspace)
        for number, (step, name) in enumerate(steps):
            if step == "write":
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                (root / name).write_text(str(number % 10))
            elif step == "remove":
                (root / name).unlink(missing_ok=True)
            elif step == "restart":
                store = Snapshots(workspace)
            elif "/" in name:
                shutil.rmtree((root / name).parent, ignore_errors=True)
            now = store.take()
            on_disk = {
                path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*") if path.is_file()
            }
            assert {name: store.content(store.version(name, now)) for name in store.names(now)} == on_disk


def test_two_processes_take_turns_on_one_store(world):
    one, other = (Snapshots(Workspace(world.places, world.config().keys, "0" * 16)) for _ in range(2))
    first = one.take()
    world.put("new.txt", "x")
    second = other.take()
    (world.project / "new.txt").unlink()
    assert [each.after for each in one.differences(second, one.take())] == [None]
    assert one.differences(first, other.take()) == []


def test_a_project_past_the_file_limit_is_refused_with_advice(snapshots, monkeypatch):
    monkeypatch.setattr("nexforge.snapshots.scanning.MAX_FILES", 1)
    with pytest.raises(UserError, match="gitignore"):
        snapshots.take()
