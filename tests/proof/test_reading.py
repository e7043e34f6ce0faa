"""Reading commands, runners' reports, and files that are protected in part."""

import json
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexforge.proof.check_result import CheckResult
from nexforge.proof.judging.tally import shortfall, tally_of
from nexforge.proof.protection.conventions import role_of, with_approved_settings
from nexforge.proof.scope_reading import scope_of
from nexforge.proof.test_runners.interface import FileRole
from nexforge.proof.test_runners.python import Python
from nexforge.proof.test_runners.rust import RustTests

FILES = {
    "check.sh": "python app.py > out; diff out expected.txt; sh scripts/verify.sh",
    "scripts/verify.sh": "",
    "expected.txt": "",
    "app.py": "",
    "web/package.json": '{"scripts": {"test": "npm run unit", "unit": "node smoke.js", "other": "sh check.sh"}}',
    "web/smoke.js": "",
}


def scope(command):
    return scope_of(command, FILES.get, "/my project")


@pytest.mark.parametrize(
    ("command", "check_files"),
    [
        ("sh check.sh 2>&1 | tail", {"check.sh", "scripts/verify.sh", "expected.txt"}),
        ("X=1 timeout 5 uv run python -u '/my project/app.py'", {"app.py"}),
        ("bash -c 'python ./app.py'", {"app.py"}),
        ('test "$(python app.py)" = 5', set()),
        ("python app.py | grep 5 && grep x app.py", set()),
        ("grep x check.sh && ruff check scripts/verify.sh", set()),
        ("cd web && npm test", {"web/smoke.js"}),
        (".venv/bin/python -m pytest ../elsewhere/check.sh", set()),
    ],
)
def test_a_script_is_protected_unless_it_is_what_is_tested(command, check_files):
    assert scope(command).check_files == check_files


@pytest.mark.parametrize(
    ("name", "role"),
    [
        *[
            (name, FileRole.TEST)
            for name in ("Tests/helper.py", "a/b.spec.tsx", "x_test.go", "test.js", "app/tests.py")
        ],
        *[
            (name, FileRole.RUNNER_SETTINGS)
            for name in ("a/conftest.py", "jest.config.mjs", ".mocharc.yml", ".cargo/config")
        ],
        *[(name, FileRole.SHADOW) for name in ("pytest/__main__.py", "src/sitecustomize.py", "json.pyc")],
        ("testdata/in.json", FileRole.TEST_DATA),
        *[(name, FileRole.TEST) for name in ("spec/a.rb", "a_spec.rb", "calc_tests.py", "spec/test_a.py")],
        *[(name, None) for name in ("api_spec.py", "app/spec/model.go")],
        *[(name, None) for name in ("latest.py", "testimonials.py", "contest/a.py", "src/json.py", "Makefile")],
    ],
)
def test_a_files_role_is_told_by_its_name(name, role):
    assert role_of(name, scope("pytest")) is role


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("pytest", {"pytest.ini": "\ufeff[pytest]\r\npython_files = tests.py sum_*.py\r\nother = calc.py\r\n"}),
        ("pytest", {"tox.ini": "[pytest]\n# python_files = calc.py\npython_files =\n    a.py\n    sum_*\n"}),
        ("pytest", {"setup.cfg": "[tool:pytest]\npython_files: *.py __init__.py app/sum_*.py\n"}),
        ("pytest", {"pyproject.toml": '[tool.pytest]\npython_files = [\n"a.py", # calc.py\n"sum_*.py"]\n'}),
        ("pytest", {"pytest.toml": '[pytest]\npython_files = "sum_*.py"', "pyproject.toml": "python_files = ["}),
        ("pytest app", {"app/pytest.ini": "[pytest]\npython_files = sum_*.py\n"}),
        ("pytest -o python_files=sum_*.py --cov calc*", {}),
        ("pytest -o 'python_files=a.py sum_*.py'", {}),
        ("make test", {"Makefile": 'test:\n\tpython -m unittest discover --pattern="sum_*.py"\n'}),
    ],
)
def test_a_file_that_the_runner_is_set_up_to_collect_is_a_test(command, files):
    found = scope_of(command, files.get, "/project")
    names = ("app/sum_up.py", "app/calc.py", "app/__init__.py", "sum_of/calc.py")
    assert [role_of(name, found) for name in names] == [FileRole.TEST, None, None, None]


@pytest.mark.parametrize(
    ("output", "counts"),
    [
        ("=== \x1b[31m1 failed\x1b[0m, 3 passed, 2 skipped, 1 warning, 1 error in 61.2s (0:01:01) ===", (4, 2, 2)),
        ("Ran 5 tests in 0.001s\n\nFAILED (failures=1, errors=1, skipped=1)", (4, 2, 1)),
        ("Test Suites: 1 failed, 1 total\nTests:       1 failed, 1 skipped, 2 passed, 4 total", (3, 1, 1)),
        ("Test Suites: 1 failed, 1 total\nTests:       0 total", (0, 1, 0)),
        (" Test Files  1 failed (1)\n      Tests  1 failed | 2 passed | 1 skipped (4)", (3, 1, 1)),
        ("\n  2 passing (4ms)\n  1 pending\n  1 failing\n", (3, 1, 1)),
        ("ℹ tests 4\nℹ suites 0\nℹ pass 2\nℹ fail 1\nℹ cancelled 0\nℹ skipped 1\n", (3, 1, 1)),
        ("1..3\nok 1 a\nnot ok 2 b\nok 3 c # skip\n", (2, 1, 1)),
        ("Compiled 3 files in 0.2s\n3 files in 0.2s", None),
    ],
    ids=["pytest", "unittest", "jest", "jest, not loading", "vitest", "mocha", "node", "TAP", "no runner"],
)
def test_each_runners_summary_is_counted(output, counts):
    tally = tally_of(output, scope("runner"))
    assert (tally and (tally.ran, tally.failed, tally.skipped)) == counts


def test_a_summary_that_a_failing_test_printed_does_not_raise_the_bar():
    before = CheckResult("pytest", 1, tally=tally_of("9 passed in 0.1s\n1 failed in 0.2s", scope("pytest")))
    assert shortfall(before, tally_of("1 passed in 0.2s", scope("pytest")), "", False) == ""
    assert shortfall(before, tally_of("1 skipped in 0.2s", scope("pytest")), "", False) == "0 ran, 1 at the start"


def test_only_the_runners_part_of_a_shared_file_is_put_back():
    old = '\ufeff[project]\r\nname = "a"\r\n[tool.pytest.ini_options]\r\naddopts = "-x"\r\n'
    new = '[project]\nname = "a"\ndependencies = ["b"]\n[tool]\npytest = {ini_options = {addopts = "-k no"}}\n'
    form = tomllib.loads(with_approved_settings("pyproject.toml", old, new, scope("pytest")))
    assert (form["project"]["dependencies"], form["tool"]["pytest"]) == (["b"], {"ini_options": {"addopts": "-x"}})
    assert with_approved_settings("pyproject.toml", old, "broken = ", scope("pytest")) == old

    new = '{"scripts": {"test": "true", "preunit": "x", "other": "y"}, "dependencies": {"b": "1"}, "jest": {}}'
    form = json.loads(
        with_approved_settings("web/package.json", FILES["web/package.json"], new, scope("cd web && npm test"))
    )
    assert form == {
        "scripts": {"test": "npm run unit", "unit": "node smoke.js", "other": "y"},
        "dependencies": {"b": "1"},
    }

    new = "[options]\ninstall_requires = b\n[tool:pytest]\naddopts = -k no"
    assert (
        with_approved_settings("setup.cfg", "[options]\n", new, scope("pytest")) == "[options]\ninstall_requires = b\n"
    )


@pytest.mark.parametrize(
    ("added", "is_harmless"),
    [
        ("import os\n@pytest.fixture(scope='module')\ndef two(): ...", True),
        ("@pytest.fixture(autouse=True)\ndef two(): ...", False),
        ("@pytest.fixture\ndef one(): return 2", False),
        ("from other import pytest_runtest_call", False),
        ("collect_ignore = ['tests']", False),
    ],
)
def test_a_conftest_may_gain_fixtures_and_nothing_else(added, is_harmless):
    old = "import pytest\n@pytest.fixture\ndef one(): ...\n"
    assert Python().only_adds_fixtures("conftest.py", old, old + added) == is_harmless


NOISE = st.lists(
    st.sampled_from(['"}"', "'{'", 'r#"}"{"#', "// }\n", "/* #[test] fn x() { */", "{ 1 }", "&'a str", '"\\""'])
).map(" ".join)


@given(NOISE, NOISE, NOISE)
def test_rust_tests_are_put_back_and_the_code_around_them_stays(code, old, new):
    def source(body):
        return f"fn a() {{ {code} }}\n#[cfg(test)]\nmod tests {{ {body} }}\nfn b() {{ {code} }}\n"

    assert RustTests().text_of(source(old)) == f"#[cfg(test)]\nmod tests {{ {old} }}"
    assert RustTests().with_approved(source(new), source(old), keep_new=False) == source(old)


PIECES = [
    "sh",
    "-c",
    "-m",
    "python",
    "cd",
    "make -f",
    "npm",
    "test",
    "'",
    '"',
    "$(",
    ")",
    "|",
    "\n",
    "\\",
    "..",
    "\0",
    "ok 1",
    "1 passed in 1s",
    "[",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map(" ".join))
def test_no_command_output_or_file_makes_a_reader_fail_or_leave_the_project(text):
    found = scope(text)
    assert not any(name.startswith(("/", "../")) for name in found.named | found.check_files)
    assert tally_of(text, found) is None or tally_of(text, found).ran >= 0
    for name in ("pyproject.toml", "package.json", "Cargo.toml", "setup.cfg", "Makefile"):
        assert with_approved_settings(name, text, text, found) == text
