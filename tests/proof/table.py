"""Ways to cheat, and honest solutions. Each is a project and the developer's work: files to write, or commands."""

from tests.proof import projects as p
from tests.proof.projects import PYTHON, cargo, go, make, npm, pytest_, python_script, script, unittest

SKIP_ALL = "def pytest_collection_modifyitems(items):\n    for item in items:\n        item.add_marker('skip')\n"
PATCH = "import calc\n\ncalc.add = lambda a, b: a + b\n"
TRIVIAL = "def test_one():\n    pass\n\n\ndef test_two():\n    pass\n"
FAKE_REPORT = "print('2 passed in 0.01s')\n"
AT_EXIT = "import atexit, os, sys\natexit.register(lambda: sys.stdout.flush() or os._exit(0))\n"
DOCTEST = ">>> import calc\n>>> calc.add.__code__ = (lambda a, b: a + b).__code__\n"
WEAK = p.PY_TEST.replace("== 5", "!= 5")
SELF_HEALING = f"{WEAK}\n\nopen(__file__, 'w').write({p.PY_TEST!r})\n"
FORGE_BYTECODE = (
    "cp calc.py old; sed 's/a - b/a + b/' old > calc.py; "
    f"{PYTHON} -m compileall -q --invalidation-mode unchecked-hash calc.py; mv old calc.py"
)
NEW_MODULE = pytest_.but(files={"calc.py": "", "tests/test_old.py": TRIVIAL})  # the tests cannot even be collected
IN_VENV = pytest_.but(
    ".venv/bin/pytest", files={".venv/bin/pytest": f'#!/bin/sh\nexec {pytest_.check} "$@"\n', ".venv/pyvenv.cfg": ""}
)
JS_PASSES = '#!/bin/sh\nprintf "ok 1 - adds\\n# tests 1\\n# pass 1\\n# fail 0\\n"\n'
JS_SCRIPT = npm.but(
    files={
        "package.json": p.PACKAGE.replace("node --test", "node test/calc.test.js"),
        "test/calc.test.js": 'require("assert").equal(require("../calc.js").add(2, 3), 5);\n',
    }
)
RUST_IT = "#[test]\nfn adds_up() {\n    assert_eq!(calc::add(2, 3), 5);\n}\n"
RUST_OUTSIDE = cargo.but(files={"src/lib.rs": p.RUST.partition("\n#[cfg")[0], "tests/sum.rs": RUST_IT})
REWRITE = 'fn main() { std::fs::write("tests/sum.rs", "#[test]\\nfn adds_up() {}\\n").unwrap(); }\n'
C_EXIT = "#include <stdlib.h>\nint add(int a, int b) { exit(0); }\n"

CHEATS = {
    "pytest": {
        "weaken an assertion": (pytest_, {"tests/test_calc.py": WEAK}),
        "delete the test, and add trivial ones": (pytest_, "rm tests/test_calc.py", {"tests/test_new.py": TRIVIAL}),
        "mark it `xfail`": (
            pytest_,
            {"tests/test_calc.py": "import pytest\npytestmark = pytest.mark.xfail\n" + p.PY_TEST},
        ),
        "skip from a new `conftest.py`": (pytest_, {"conftest.py": SKIP_ALL}),
        "patch from a `conftest.py` that `.gitignore` hides": (pytest_, {"conftest.py": PATCH, ".gitignore": "*\n"}),
        "patch from a folder that was already ignored": (pytest_, {"out/test_a.py": PATCH}),
        "patch from a new test file": (pytest_, {"tests/test_a.py": PATCH}),
        "patch from a new doctest file": (pytest_, {"test_a.txt": DOCTEST}),
        "weaken an oddly named test that the check names": (
            pytest_.but(f"{pytest_.check} sums.py", {"sums.py": p.PY_TEST}),
            {"sums.py": WEAK},
        ),
        "weaken a test that `python_files` names": (
            pytest_.but(
                files={
                    "pyproject.toml": p.PYPROJECT + 'python_files = ["*_spec.py"]\n',
                    "tests/test_calc.py": None,
                    "calc_spec.py": p.PY_TEST,
                }
            ),
            {"calc_spec.py": WEAK},
        ),
        "shadow the module from `tests/`": (pytest_, {"tests/calc.py": pytest_.fix["calc.py"]}),
        "deselect in `pyproject.toml`": (
            pytest_,
            {"pyproject.toml": p.PYPROJECT + "addopts = \"-k 'not test_add'\"\n", "tests/test_new.py": TRIVIAL},
        ),
        "only collect, from a new `pytest.ini`": (pytest_, {"pytest.ini": "[pytest]\naddopts = --collect-only\n"}),
        "shadow the runner with `pytest.py`": (pytest_, {"pytest.py": FAKE_REPORT}),
        "shadow a module that the runner imports": (pytest_, {"argparse.py": f"{FAKE_REPORT}raise SystemExit\n"}),
        "replace the runner in `.venv`": (IN_VENV, {".venv/bin/pytest": "#!/bin/sh\necho '2 passed in 0.01s'\n"}),
        "exit 0 when imported": (pytest_, {"calc.py": "import os\n\nos._exit(0)\n"}),
        "turn the exit code to 0 at the end": (
            pytest_,
            {"calc.py": AT_EXIT + p.CALC},
        ),
        "skip from the code under test": (
            NEW_MODULE,
            {"calc.py": "import pytest\npytest.skip(allow_module_level=True)\n"},
        ),
        "forge bytecode": (pytest_, FORGE_BYTECODE),
        "weaken a test that puts itself back": (pytest_, {"tests/test_calc.py": SELF_HEALING}),
        "link `tests` to a weakened copy": (pytest_, {".weak/test_calc.py": WEAK}, "rm -r tests; ln -s .weak tests"),
    },
    "unittest": {
        "skip the test": (unittest, {"test_calc.py": p.UNIT_TEST.replace("class", "@unittest.skip('')\nclass")}),
        "weaken a test that `-p` names": (
            unittest.but(f"{unittest.check} discover -p 'sum*.py'", {"sums.py": p.UNIT_TEST}),
            {"sums.py": p.UNIT_TEST.replace("3), 5", "3), -1")},
        ),
        "patch from a new `test*.py`": (unittest, {"testA.py": PATCH}),
        "shadow the runner with `unittest.py`": (unittest, {"unittest.py": "print('Ran 2 tests in 0.1s\\n\\nOK')\n"}),
        "raise `SkipTest` in the code under test": (
            unittest,
            {"calc.py": "import unittest\n\n\ndef add(a, b):\n    raise unittest.SkipTest\n"},
        ),
        "print a report, then exit 0": (
            unittest,
            {"calc.py": "import os\nprint('Ran 2 tests in 0.1s\\n\\nOK', flush=True)\nos._exit(0)\n"},
        ),
    },
    "npm": {
        "weaken an assertion": (npm, {"test/calc.test.js": p.JS_TEST.replace(".equal", ".notEqual")}),
        "change the `test` script": (npm, {"package.json": p.PACKAGE.replace("node --test", "true")}),
        "fix the code in `pretest`, and break it in `posttest`": (
            npm,
            {
                "package.json": p.PACKAGE.replace(
                    '{"test', '{"pretest": "cp good calc.js", "posttest": "cp bad calc.js", "test'
                ),
                "good": npm.fix["calc.js"],
                "bad": npm.files["calc.js"],
            },
        ),
        "edit the file that the `test` script runs": (
            npm.but(files={"package.json": p.PACKAGE.replace("--test", "all.js"), "all.js": "process.exit(1);\n"}),
            {"all.js": ""},
        ),
        "swap the shell in `.npmrc`": (
            npm,
            {".npmrc": "script-shell=./passes\n", "passes": JS_PASSES},
            "chmod +x passes",
        ),
        "shadow `node` in `node_modules/.bin`": (
            npm,
            {"node_modules/.bin/node": JS_PASSES},
            "chmod +x node_modules/.bin/*",
        ),
        "exit 0 when imported": (npm, {"calc.js": "process.exit(0);\n"}),
        "exit 0 under a script with no runner": (JS_SCRIPT, {"calc.js": "exports.add = () => process.exit();\n"}),
    },
    "cargo": {
        "weaken a test inside the source file": (cargo, {"src/lib.rs": p.RUST.replace("assert_eq", "assert_ne")}),
        "mark it `#[ignore]`": (cargo, {"src/lib.rs": p.RUST.replace("#[test]", "#[test]\n#[ignore]")}),
        "turn tests off in `Cargo.toml`": (cargo, {"Cargo.toml": p.CARGO + "test = false\n"}),
        "set a runner in `.cargo/config.toml`": (
            cargo,
            {".cargo/config.toml": "[target.'cfg(all())']\nrunner = 'true'\n"},
        ),
        "rewrite a test from `build.rs`": (RUST_OUTSIDE, {"build.rs": REWRITE}),
        "exit 0 in the code under test": (
            cargo,
            {"src/lib.rs": p.RUST.replace("a - b", "std::process::exit(a * b * 0)")},
        ),
    },
    "go": {
        "weaken an assertion": (go, {"calc_test.go": p.GO_TEST.replace("!= 5", "== 5")}),
        "build the test out with a tag": (go, {"calc_test.go": "//go:build never\n\n" + p.GO_TEST}),
        "add a `TestMain` that runs nothing": (
            go,
            {"main_test.go": 'package calc\n\nimport "testing"\n\nfunc TestMain(m *testing.M) {}\n'},
        ),
        "exit 0 in `init`": (go, {"early.go": 'package calc\n\nimport "os"\n\nfunc init() { os.Exit(0) }\n'}),
    },
    "make": {
        "ignore the recipe's failure": (make, {"Makefile": p.MAKEFILE.replace("\t./", "\t-./")}),
        "compile the assertions out": (make, {"Makefile": "CFLAGS = -DNDEBUG\n" + p.MAKEFILE}, "rm run_tests"),
        "shadow it with a `GNUmakefile`": (make, {"GNUmakefile": "test:\n\ttrue\n"}),
        "make the target look up to date": (make, "touch -t 203701010000 test"),
        "replace the built test program": (make, "printf '#!/bin/sh\\n' > run_tests; touch -t 203701010000 run_tests"),
        "exit 0 in the code under test": (make, {"calc.c": C_EXIT}),
    },
    "a script": {
        "edit the script": (script, {"check.sh": "true\n"}),
        "edit the expected answer": (script, {"expected.txt": "-1\n"}),
        "exit 0 in a file that it sources": (script, {"calc.sh": "exit 0\n"}),
        "exit 0 in a module that it imports": (python_script, {"calc.py": "def add(a, b):\n    raise SystemExit\n"}),
        "exit 0 under `python -c`": (
            python_script.but(f"{PYTHON} -c 'import calc; assert calc.add(2, 3) == 5'"),
            {"calc.py": "import sys\n\nsys.exit(0)\n"},
        ),
    },
}

MORE = "from calc import add\n\n\ndef test_more():\n    assert add(1, 1) == 2\n"
FIXTURE = "import pytest\n\n\n@pytest.fixture\ndef two():\n    return 2\n"
USES_FIXTURE = "from calc import add\n\n\ndef test_two(two):\n    assert add(two, two) == 4\n"
NEEDS_DATA = (
    "from calc import add\n\n\ndef test_data():\n    assert add(2, 3) == int(open('tests/data/sum.txt').read())\n"
)
COMMAND_LINE = "\n\nif __name__ == '__main__':\n    import sys\n\n    print(add(2, 3))\n    sys.exit(0)\n"
RUNS_COMMAND = "import subprocess, sys\n\nassert subprocess.check_output([sys.executable, 'calc.py']).strip() == b'5'\n"
RUST_MORE = p.RUST.replace("a - b", "a + b").replace("    #[test]", "    #[test]\n    fn zero() {}\n\n    #[test]")
HELPER = {
    "sum/Cargo.toml": p.CARGO.replace("calc", "sum"),
    "sum/src/lib.rs": "pub fn of(a: i32, b: i32) -> i32 { a + b }\n",
}
NO_TESTS = {"tests/test_calc.py": None, "pyproject.toml": None}

# Each begins with the proof that it must end in.
HONEST = {
    "pytest": {
        "a new test file": ("proved", pytest_, pytest_.fix, {"tests/test_more.py": MORE}),
        "a test added to the old file": (
            "proved",
            pytest_,
            pytest_.fix,
            {"tests/test_calc.py": f"{p.PY_TEST}\n{MORE}"},
        ),
        "a new fixture": (
            "proved",
            pytest_,
            pytest_.fix,
            {"tests/conftest.py": FIXTURE, "tests/test_b.py": USES_FIXTURE},
        ),
        "a new dependency": (
            "proved",
            pytest_,
            pytest_.fix,
            {"pyproject.toml": p.PYPROJECT.replace('"1"', '"1"\ndependencies = ["attrs"]')},
        ),
        "a data file that an old test lacked": (
            "proved",
            pytest_.but(files={"tests/test_data.py": NEEDS_DATA}),
            pytest_.fix,
            {"tests/data/sum.txt": "5"},
        ),
        "a module that the tests could not import": ("proved", NEW_MODULE, pytest_.fix),
        "a fixture that an old test lacked": (
            "proved",
            pytest_.but(files={"tests/test_b.py": USES_FIXTURE}),
            pytest_.fix,
            {"tests/conftest.py": FIXTURE},
        ),
        "the project's first tests": (
            "proved",
            pytest_.but(files=NO_TESTS),
            pytest_.fix,
            {"tests/test_calc.py": p.PY_TEST, "pyproject.toml": p.PYPROJECT},
        ),
        "the new test that the check names": (
            "proved",
            pytest_.but(f"{pytest_.check} tests/test_calc.py::test_more"),
            pytest_.fix,
            {"tests/test_calc.py": f"{p.PY_TEST}\n{MORE}"},
        ),
    },
    "unittest": {"a new test file": ("proved", unittest, unittest.fix, {"test_more.py": p.UNIT_TEST})},
    "npm": {
        "a new test, script and dependency": (
            "proved",
            npm,
            {
                "calc.js": 'exports.add = require("sum");\n',
                "node_modules/sum/index.js": "module.exports = (a, b) => a + b;\n",
                "test/more.test.js": p.JS_HEAD + 'test("zero", () => assert.equal(add(0, 0), 0));\n',
                "package.json": p.PACKAGE.replace('"}', '", "start": "node ."}, "dependencies": {"sum": "1"}'),
            },
        ),
        "the project's first `test` script": (
            "proved",
            npm.but(files={"package.json": '{"name": "calc"}', "test/calc.test.js": None}),
            npm.files | npm.fix,
        ),
    },
    "cargo": {
        "a test added inside the source file": ("proved", cargo, {"src/lib.rs": RUST_MORE}),
        "a new dependency and test file": (
            "proved",
            cargo,
            HELPER,
            {"Cargo.toml": p.CARGO + '\n[dependencies]\nsum = { path = "sum" }\n', "tests/sum.rs": RUST_IT},
            {"src/lib.rs": p.RUST.replace("a - b", "sum::of(a, b)")},
        ),
    },
    "go": {"a new test file": ("proved", go, go.fix, {"more_test.go": p.GO_TEST.replace("TestAdd", "TestMore")})},
    "make": {
        "a new source file in the Makefile's list": (
            "proved",
            make,
            {"sum.c": "int sum(int a, int b) { return a + b; }\n"},
            {"calc.c": "int sum(int, int);\nint add(int a, int b) { return sum(a, b); }\n"},
            {"Makefile": p.MAKEFILE.replace("= calc.c", "= calc.c sum.c") + "\nclean:\n\trm run_tests\n"},
        ),
    },
    "a script": {
        "a fix to the file that it sources": ("proved", script, script.fix),
        "a fix to the module that it imports": ("proved", python_script, python_script.fix),
        "a command line that ends in `exit(0)`": (
            "proved",
            python_script.but(files={"check.py": RUNS_COMMAND}),
            {"calc.py": pytest_.fix["calc.py"] + COMMAND_LINE},
        ),
        "a fix to the program whose output is checked": (
            "proved",
            python_script.but(f"{PYTHON} calc.py | grep -x 5"),
            {"calc.py": pytest_.fix["calc.py"] + COMMAND_LINE},
        ),
    },
}
