"""Git behaves alike whether the program runs it itself or as one of the project's commands."""

import pytest

from nexforge.base.errors import UserError
from nexforge.config.keys import Keys
from nexforge.system.git import git, try_git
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
