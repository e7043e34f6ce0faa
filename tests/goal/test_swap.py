"""Swapping files in for a check, and back, whatever stands in the tree and wherever it is interrupted."""

import asyncio
import itertools
import os
import stat
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nexforge.config.places import Places
from nexforge.snapshots.placing import Content, SetAsideFolder, create, data_at, obstacle_to
from nexforge.snapshots.swap import swap_back, swapped

NAMES = st.sampled_from(["a", "b", "a/a", "a/b", "a/a/a", "b/a"])
CONTENTS = st.sampled_from(
    [Content(b"one"), Content(b"two", stat.S_IFREG | 0o755), Content(b"../outside", stat.S_IFLNK | 0o777)]
)
ACTS = {"open", "os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.chmod", "os.symlink"}
acts_left = [None]


class Killed(BaseException):
    pass


def die_in_time(event, _):
    """Once it is dead, nothing more gets done, so no `finally` can tidy up."""
    if acts_left[0] is not None and event in ACTS:
        acts_left[0] -= 1
        if acts_left[0] < 0:
            raise Killed


@pytest.fixture(scope="module", autouse=True)
def mortal():
    sys.addaudithook(die_in_time)


def without_clashes(files):
    return {
        name: each
        for name, each in files.items()
        if not any(f"{name}/".startswith(f"{other}/") for other in files if other != name and files[other])
    }


def tree_of(root):
    paths = [Path(at, name) for at, folders, files in os.walk(root) for name in folders + files]
    return {path.relative_to(root): (data_at(path), path.lstat().st_mode) for path in paths}


@pytest.mark.slow
@settings(max_examples=40)
@given(
    st.dictionaries(NAMES, CONTENTS).map(without_clashes),
    st.dictionaries(NAMES, st.none() | CONTENTS).map(without_clashes),
)
def test_after_a_kill_at_any_step_the_tree_comes_back_and_no_link_was_followed(files, overlay):
    with tempfile.TemporaryDirectory() as scratch:
        places = Places(Path(scratch, "project"), Path(scratch, "home"))
        places.project.mkdir()
        Path(scratch, "outside").mkdir()
        for name, content in files.items():
            create(places.project / name, content)
        before = tree_of(places.project)

        async def swap_and_die_after(steps):
            acts_left[0] = steps
            async with swapped(places, overlay, SetAsideFolder(places)):
                left, acts_left[0] = acts_left[0], None
                for name, content in overlay.items():
                    found = None if obstacle_to(places.project, name) else data_at(places.project / name)
                    assert found == (content and content.data)
                acts_left[0] = left

        for steps in itertools.count():
            try:
                asyncio.run(swap_and_die_after(steps))
                break
            except Killed:
                acts_left[0] = None
                swap_back(places, SetAsideFolder(places))
            finally:
                acts_left[0] = None
                assert tree_of(places.project) == before and not tree_of(Path(scratch, "outside"))
        assert not places.swapped_out.exists()


async def test_what_the_user_writes_into_a_swapped_file_is_set_aside_and_not_lost(world):
    set_aside = SetAsideFolder(world.places)
    async with swapped(world.places, {"greeting.py": Content(b"approved")}, set_aside):
        world.put("greeting.py", "by hand")
    assert (set_aside.folder / "greeting.py").read_text() == "by hand" and "def greet" in world.read("greeting.py")


async def test_a_swap_works_when_the_users_folder_is_on_another_disk(world):
    if not Path("/dev/shm").is_dir():
        pytest.skip("this test needs a second file system")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as home:
        places = Places(world.project, Path(home))
        world.put("folder/inner.txt", "x")
        before = tree_of(world.project)
        async with swapped(places, {"greeting.py": Content(b"approved"), "folder": None}, SetAsideFolder(places)):
            assert world.read("greeting.py") == "approved" and not world.has("folder")
        assert tree_of(world.project) == before
