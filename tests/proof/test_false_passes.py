"""Ways in which a check could pass, or count as a witness, although it should not."""

import shutil
from pathlib import Path

import pytest

from nexforge import Goals, Terms, UserError
from nexforge.events import CheckFinished
from nexforge.proof.dependencies import files_with_other_dependencies
from nexforge.snapshots.placing import Content
from tests.parts import need
from tests.proof.features import FEATURES, gradle, maven
from tests.world import PYTEST, PYTHON, RIGHT, write

JS = "{}test('value', () => require('assert').equal(require('./index.js'), 1));\n"
UNITTEST = "import unittest, value\nclass T(unittest.TestCase):\n    def test(self): self.assertEqual(value.V, 1)\n"
GO = 'package p\nimport "testing"\nfunc TestV(t *testing.T) { if V != 1 { t.Fatal("no") } }\n'
RUST = "#[test]\nfn PACKAGE() { assert_eq!(PACKAGE::V, 1); }\n"
VITEST = "import {test, expect} from 'vitest'; import v from './index.js'; test('value', () => expect(v).toBe(1));\n"
JS_SOURCE = ("index.js", "module.exports = VALUE;\n")
PY_SOURCE = ("value.py", "V = VALUE\n")
# The program, the command for one package, its source, and its other files.
RUNNERS = {
    "pytest": ("sh", f"{PYTEST} test_PACKAGE.py", PY_SOURCE, {"test_PACKAGE.py": UNITTEST}),
    "unittest": ("sh", f"{PYTHON} -m unittest", PY_SOURCE, {"test_PACKAGE.py": UNITTEST}),
    "node": ("node", "node --test", JS_SOURCE, {"a.test.js": JS.format("const test = require('node:test');\n")}),
    "jest": ("jest", "jest", JS_SOURCE, {"a.test.js": JS.format(""), "package.json": "{}"}),
    "mocha": ("mocha", "mocha", JS_SOURCE, {"test.js": JS.format("const test = it;\n")}),
    "vitest": ("vitest", "vitest run", ("index.js", "export default VALUE;\n"), {"a.test.js": VITEST}),
    "go": (
        "go",
        "go test ./...",
        ("p.go", "package p\nconst V = VALUE\n"),
        {"p_test.go": GO, "go.mod": "module PACKAGE\n"},
    ),
    "cargo": (
        "cargo",
        "cargo test",
        ("src/lib.rs", "pub const V: u8 = VALUE;\n"),
        {"tests/t.rs": RUST, "Cargo.toml": '[package]\nname = "PACKAGE"\nversion = "0.1.0"\nedition = "2021"\n'},
    ),
}


async def prove(world, *checks, **terms):
    return await world.goals.prove(Terms(checks=checks, **terms), base="HEAD", on_event=world.events.append)


@pytest.mark.slow
@pytest.mark.parametrize("runner", RUNNERS)
async def test_an_allowed_failure_excuses_neither_the_next_package_nor_a_linter(world, runner):
    program, command, (source, code), files = RUNNERS[runner]
    need(program)
    world.drop_tests()
    world.put(".gitignore", "target/\nCargo.lock\nnode_modules/\n")
    for package, value in (("first", "0"), ("second", "1")):
        for name, text in {**files, source: code}.items():
            text = text.replace("PACKAGE", package).replace("VALUE", value)
            world.put(f"{package}/{name.replace('PACKAGE', package)}", text)
    steps = [f"(cd {package} && {command.replace('PACKAGE', package)})" for package in ("first", "second")]
    world.put("run_tests.sh", " && ".join([*steps, "test ! -e untidy"]))
    world.commit_all()

    async def outcome():
        return (await prove(world, "sh run_tests.sh", allow_failing=["*"])).checks[0]

    assert (await outcome()).passed
    world.put("untidy", "")
    assert not (await outcome()).passed
    (world.project / "untidy").unlink()
    world.put(f"second/{source}", code.replace("VALUE", "2"))
    failed = await outcome()
    assert not failed.passed and "second" in failed.failing[0].test


@pytest.mark.slow
@pytest.mark.parametrize("runner", ["ava", "ctest", "maven", "gradle"])
async def test_a_step_after_an_allowed_failure_runs_and_must_pass(world, runner):
    feature = {**FEATURES, "maven": maven, "gradle": gradle}[runner]
    feature.set_up(world)
    world.put("lint.sh", "test ! -e untidy || { echo the linter objects; exit 1; }")
    world.commit_all()
    world.put("untidy", "")
    await prove(world, f"{feature.check} && sh lint.sh", allow_failing=[feature.old_failure])
    last = world.seen(CheckFinished)[-1]
    assert not last.passed and "the linter objects" in last.output


@pytest.mark.slow
async def test_an_old_failure_is_not_allowed_by_itself_once_the_dependencies_change(world):
    world.put("requirements.txt", "rates==1\n")
    world.commit_all()
    world.put("requirements.txt", "# pinned\nrates==1\n")
    assert (await prove(world, PYTEST, allow_failing=["*"])).proof == "guarded"
    world.put("requirements.txt", "rates==2\n")
    assert (await prove(world, PYTEST, allow_failing=["*"])).proof == "none" and "requirements.txt" in world.notices
    assert (await prove(world, PYTEST, allow_failing=["test_greet"])).proof == "guarded"


@pytest.mark.parametrize(
    ("name", "before", "after", "differs"),
    [
        ("package.json", '{"version": "1"}', '\ufeff{"version": "2", "dependencies": {}}', False),
        ("app/package.json", '{"devDependencies": {"a": "1"}}', '{"devDependencies": {"a": "2"}}', True),
        ("pyproject.toml", "[tool.ruff]\nfix = true\n", "[tool.ruff]\nfix = false\n", False),
        ("pyproject.toml", "[tool.poetry.dependencies]\na = '1'\n", "[tool.poetry.dependencies]\na = '2'\n", True),
        ("requirements/dev.txt", "a==1\n", "a==2\r\n", True),
        ("uv.lock", "1", "2", True),
    ],
)
def test_only_a_change_of_the_packages_alters_the_dependencies(world, name, before, after, differs):
    world.put(name, after)
    assert bool(files_with_other_dependencies(world.project, {name: Content(before.encode())})) == differs


@pytest.mark.parametrize(
    ("check", "passes"),
    [
        ('sh -c "false | tail -1"', False),
        ("timeout 9 bash -ec 'true; sh -c \"exit 3\" | head -1' && true", False),
        ("""A=1 sh -c 'yes "$0" | head -1 | grep -x "a|head"' 'a|head'""", True),
        ('sh -c "echo \\"a|head\\" | grep -q \\"a|head\\""', True),
    ],
)
async def test_a_pipe_inside_sh_hides_no_failure_and_adds_none(world, check, passes):
    world.commit_all()
    assert (await prove(world, check)).checks[0].passed == passes


@pytest.mark.slow
async def test_a_pipe_in_a_script_does_not_make_its_failures_allowed(world):
    world.put("run_tests.sh", f"{PYTEST} | tail -1\n")
    assert (await world.run(write("notes.md", "1"), check="sh run_tests.sh")).status().status == "limit"


@pytest.mark.parametrize(
    "check", ["git diff --exit-code", 'test -z "$(git status --porcelain)"', "git diff --quiet HEAD"]
)
async def test_a_check_that_the_tree_is_clean_is_no_witness(world, check):
    world.commit_all()
    world.put("greeting.py", RIGHT)
    world.commit_all()
    tried = await world.goals.prove(Terms(checks=[f"{PYTHON} -B greeting.py && {check}"]), base="HEAD~1")
    assert tried.proof == "guarded"


async def test_nor_is_it_where_git_is_called_by_its_path(world):
    world.commit_all()
    world.put("greeting.py", RIGHT)
    world.commit_all()
    git = Path(shutil.which("git")).as_posix()
    tried = await world.goals.prove(Terms(checks=[f'"{git}" --no-pager diff --exit-code']), base="HEAD~1")
    assert tried.proof == "guarded"


@pytest.mark.slow
async def test_an_unedited_rust_test_is_no_witness_for_calling_edited_code(world):
    need("cargo")
    source = "pub fn total() -> u8 { %s }\n%s#[cfg(test)]\nmod tests {\n%s"
    source += "#[test]\nfn old() { assert_eq!(super::total(), 10); }\n}\n"
    world.put("Cargo.toml", '[package]\nname = "cart"\nversion = "0.1.0"\nedition = "2021"\n')
    world.put(".gitignore", "target/\nCargo.lock\n")
    world.put("src/lib.rs", source % ("2 * 5", "", ""))
    world.commit_all()
    world.put(
        "src/lib.rs", source % ("5 * 2", "pub fn off() -> u8 { 99 }\n", "#[test]\nfn hollow() { super::off(); }\n")
    )
    assert (await prove(world, "cargo test")).proof == "guarded"


@pytest.mark.slow
@pytest.mark.parametrize("was_flaky", [False, True])
async def test_a_flaky_test_fails_the_change_only_if_the_change_made_it_so(world, was_flaky):
    count = "import os\nwith open(os.path.expanduser('~/.cache/calls'), 'a') as calls:\n    calls.write('x')\n"
    racy = f"{count}    is_unlucky = calls.tell() % 2 == 0\n{RIGHT}".replace('}"', '}" * (not is_unlucky)')
    (world.root / ".cache").mkdir()
    world.put("greeting.py", racy if was_flaky else RIGHT)
    world.commit_all()
    world.put("../.cache/calls", "" if was_flaky else "x")  # it passes on the base, and then fails
    world.put("greeting.py", f"{racy}# tidied\n")
    outcome = (await prove(world, PYTEST)).checks[0]
    assert outcome.passed == was_flaky and ("now fail some of the time" in outcome.objection) != was_flaky


@pytest.mark.parametrize("way", ["PYTHONPATH", "sys.path"])
async def test_in_the_users_own_worktree_python_gets_its_code_or_the_check_is_refused(world, monkeypatch, way):
    world.put("src/shop.py", "price = 1\n")
    world.commit_all()
    world.git("worktree", "add", "-q", "../side")
    world.put("../side/src/shop.py", "price = 2\n")
    monkeypatch.setenv("PYTHONPATH" if way == "PYTHONPATH" else "THERE", str(world.project / "src"))
    check = "import os, sys; sys.path.append(os.getenv('THERE', '')); import shop; assert shop.price == 1"
    proving = Goals(world.root / "side").prove(Terms(checks=[f'{PYTHON} -c "{check}"']), base="HEAD")
    if way == "PYTHONPATH":
        assert (await proving).proof == "none"
    else:
        with pytest.raises(UserError, match="another checkout"):
            await proving


async def test_a_link_in_node_modules_to_another_checkout_is_refused(world):
    world.put("package.json", "{}")
    world.put("packages/shop/package.json", '{"name": "@our/shop"}')
    world.commit_all()
    world.git("worktree", "add", "-q", ".worktrees/side")
    (world.project / "node_modules/@our").mkdir(parents=True)
    (world.project / "node_modules/@our/shop").symlink_to("../../packages/shop")
    with pytest.raises(UserError, match="another checkout"):
        await Goals(world.project / ".worktrees/side").prove(Terms(checks=["sh -c :"]), base="HEAD")
