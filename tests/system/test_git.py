"""Git behaves alike whether the program runs it itself or as one of the project's commands."""

import os
import shutil

import pytest

from nexforge.base.errors import UserError
from nexforge.config.keys import Keys
from nexforge.system.git import commit_named, git, try_git
from nexforge.system.git_process import run_git
from nexforge.system.project import Project


@pytest.fixture(params=["blocking", "as a command"])
def run(request, world):
    async def run(*arguments, **options):
        if request.param == "blocking":
            return git(world.project, *arguments, **options).decode()
        return (await run_git(Project(world.places, Keys()), *arguments, **options)).output

    world.make_repository()
    return run


async def test_it_works_on_the_project_even_when_a_hook_of_another_repository_has_started_us(world, run, monkeypatch):
    world.put("新.txt", "")
    monkeypatch.setenv("GIT_DIR", str(world.root / "another.git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(world.root / "another index"))
    assert (await run("status", "--short")).strip() == "?? 新.txt"


@pytest.mark.parametrize("hooks", [False, True])
async def test_it_runs_a_hook_only_when_asked_to(world, run, hooks):
    world.program(".git/hooks/pre-commit", "touch ran")
    await run("commit", "--allow-empty", "-m", "More", hooks=hooks)
    assert world.has("ran") == hooks


def test_one_that_runs_out_of_time_is_an_error_and_no_answer(world):
    with pytest.raises(UserError, match="ran out of time"):
        try_git(world.project, "-c", "alias.nap=!exec sleep 1", "nap", timeout=0.05)


@pytest.mark.skipif(os.name == "nt", reason="the stand-in for git is a shell script")
@pytest.mark.parametrize("printed, is_too_old", [("2.30.2", True), ("2.31.0", False), ("2.100.1 (Apple Git-1)", False)])
def test_a_git_that_is_too_old_is_named_before_any_work_with_commits(world, monkeypatch, printed, is_too_old):
    world.make_repository()
    stand_in = world.root / "old" / "git"
    stand_in.parent.mkdir()
    stand_in.write_text(
        f'#!/bin/sh\n[ "$1" = --version ] && exec echo "git version {printed}"\nexec {shutil.which("git")} "$@"\n'
    )
    stand_in.chmod(0o755)
    monkeypatch.setenv("PATH", f"{stand_in.parent}{os.pathsep}{os.environ['PATH']}")
    if is_too_old:
        with pytest.raises(UserError, match=r"git 2\.31 or later, and the installed one is 2\.30"):
            commit_named(world.project, "HEAD")
    else:
        assert commit_named(world.project, "HEAD")
