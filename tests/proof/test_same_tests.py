"""A check runs the same tests as in the user's shell, and with no check the project's own are found."""

import functools
import subprocess

import pytest

from nexforge.events import CheckFinished
from nexforge.proof.protection.protected_files import read_from_project
from nexforge.proof.test_runners import own_test_commands
from tests.parts import need
from tests.proof.features import GO_ADD, TOX
from tests.scripted_model import say
from tests.world import PYTEST, PYTHON

TAGGED = '//go:build slow\n\npackage calc\n\nimport "testing"\n\nfunc TestSlow(t *testing.T) { t.Fatal("no") }\n'
GO = {"go.mod": "module calc\n\ngo 1.18\n", "calc.go": GO_ADD, "slow_test.go": TAGGED}
FAILING = "test_greeting.py::test_greet"


async def failing_in(world, check):
    world.script([say("GOAL_BLOCKED: enough")])
    await world.goal([check]).run()
    return [each.test for each in world.seen(CheckFinished)[0].failing]


@pytest.mark.slow
@pytest.mark.parametrize("way", ["stored", "stored, by path", "default"])
async def test_gos_own_flags_hold(world, way):
    need("go")
    for name, text in GO.items():
        world.put(name, text)
    world.put("check.sh", "GOFLAGS=${GOFLAGS:--tags=slow} go test ./...\n" if way == "default" else "go test ./...\n")
    if way != "default":
        subprocess.run(["go", "env", "-w", "GOFLAGS=-tags=slow"], check=True)
    check = '"$(go env GOROOT)"/bin/go test ./...' if "path" in way else "sh check.sh"
    assert await failing_in(world, check) == ["calc.TestSlow"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "script",
    [
        f'export PYTEST_ADDOPTS="${{PYTEST_ADDOPTS:-test_greeting.py}}"; {PYTEST} test_other.py',
        f"PYTHONPATH=src:$PYTHONPATH {PYTHON} -P -m pytest --import-mode=importlib",
    ],
)
async def test_a_script_gets_from_an_unset_variable_what_it_would_in_a_shell(world, monkeypatch, script):
    monkeypatch.delenv("PYTEST_ADDOPTS")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    world.put("test_other.py", "def test_other(): pass\n")
    world.put("check.sh", script)
    assert await failing_in(world, "sh check.sh") == [FAILING]


@pytest.mark.slow
async def test_tox_keeps_the_users_options_from_the_tests_as_it_always_does(world, monkeypatch):
    monkeypatch.setenv("PYTEST_ADDOPTS", "-k nothing")
    world.put("tox.ini", TOX)
    assert await failing_in(world, f"{PYTHON} -m tox -q") == [FAILING]


async def test_makes_tests_keep_the_users_language(world, monkeypatch):
    need("make")
    monkeypatch.setenv("LANGUAGE", "zh_CN")
    world.put("Makefile", 'test:\n\ttest "$$LANGUAGE" = zh_CN\n')
    await failing_in(world, "make test")
    assert world.seen(CheckFinished)[0].passed


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"manage.py": "import django", "shop/tests.py": ""}, "python manage.py test"),
        ({"manage.py": "import django", "pytest.ini": "DJANGO_SETTINGS_MODULE = a"}, "python -m pytest -q"),
        ({"tests.py": "def test_a(): pass"}, "python -m pytest -q tests.py"),
        ({"tests.py": "assert 1"}, "python tests.py"),
        ({"Rakefile": "Rake::TestTask.new(:test) do |t|"}, "rake test"),
        ({"Rakefile": "task :build"}, ""),
        ({"spec/models/a_spec.rb": ""}, "rspec"),
        ({"phpunit.xml.dist": "<phpunit/>"}, "phpunit"),
        ({"tests/ATest.php": "", "vendor/bin/phpunit": ""}, "php vendor/bin/phpunit tests"),
    ],
)
def test_a_projects_own_tests_are_found(world, files, command):
    need(command.partition(" ")[0] or "rake")
    world.drop_tests()
    for name, text in files.items():
        world.put(name, text)
    assert "".join(own_test_commands(world.project, functools.partial(read_from_project, world.project))) == command
