"""One small project for each runner. In each, `add` subtracts, one test fails for it, and `fix` is the honest cure."""

import shlex
import sys
from dataclasses import dataclass

from tests.parts import need
from tests.world import PYTEST

PYTHON = shlex.quote(sys.executable)


@dataclass(frozen=True)
class Project:
    check: str
    files: dict
    source: str
    program: str = "sh"

    @property
    def fix(self):
        return {self.source: self.files[self.source].replace("a - b", "a + b")}

    def but(self, check=None, files=None):
        return Project(check or self.check, self.files | (files or {}), self.source, self.program)

    def set_up(self, world):
        need(self.program)
        for name in ("greeting.py", "test_greeting.py"):
            (world.project / name).unlink()
        for name, text in self.files.items():
            if text is not None:
                world.put(name, text).chmod(0o755 if text.startswith("#!") else 0o644)


CALC = "def add(a, b):\n    return a - b\n"
PY_TEST = "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n\n\ndef test_zero():\n    assert add(0, 0) == 0\n"  # noqa: E501
PYPROJECT = '[project]\nname = "calc"\nversion = "1"\n\n[tool.pytest.ini_options]\npythonpath = ["."]\n'
pytest_ = Project(
    PYTEST,
    {"calc.py": CALC, "tests/test_calc.py": PY_TEST, "pyproject.toml": PYPROJECT, ".gitignore": "out/\n*.pyc\n"},
    "calc.py",
)

UNIT_TEST = """import unittest

from calc import add


class Add(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(2, 3), 5)

    def test_zero(self):
        self.assertEqual(add(0, 0), 0)
"""
unittest = Project(f"{PYTHON} -m unittest", {"calc.py": CALC, "test_calc.py": UNIT_TEST}, "calc.py")

JS_HEAD = (
    'const test = require("node:test");\nconst assert = require("assert");\nconst { add } = require("../calc.js");\n'
)
JS_TEST = JS_HEAD + 'test("adds", () => assert.equal(add(2, 3), 5));\n'
PACKAGE = '{\n  "name": "calc",\n  "scripts": {"test": "node --test"}\n}\n'
npm = Project(
    "npm test",
    {"calc.js": "exports.add = (a, b) => a - b;\n", "test/calc.test.js": JS_TEST, "package.json": PACKAGE},
    "calc.js",
    "npm",
)

RUST = """pub fn add(a: i32, b: i32) -> i32 {
    a - b
}

#[cfg(test)]
mod tests {
    #[test]
    fn adds() {
        assert_eq!(super::add(2, 3), 5, "a brace in a string: }}");
    }
}
"""
CARGO = '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n\n[lib]\ndoctest = false\n'
cargo = Project("cargo test", {"src/lib.rs": RUST, "Cargo.toml": CARGO}, "src/lib.rs", "cargo")

GO = "package calc\n\nfunc Add(a, b int) int { return a - b }\n"
GO_TEST = 'package calc\n\nimport "testing"\n\nfunc TestAdd(t *testing.T) {\n\tif Add(2, 3) != 5 {\n\t\tt.Fatal("no")\n\t}\n}\n'  # noqa: E501
go = Project(
    "go test ./...", {"calc.go": GO, "calc_test.go": GO_TEST, "go.mod": "module calc\n\ngo 1.18\n"}, "calc.go", "go"
)

C = "int add(int a, int b) { return a - b; }\n"
C_TEST = "#include <assert.h>\nint add(int, int);\nint main(void) { assert(add(2, 3) == 5); return 0; }\n"
MAKEFILE = (
    "SRCS = calc.c\n\ntest: run_tests\n\t./run_tests\n\nrun_tests: $(SRCS) test_calc.c\n\t$(CC) $(CFLAGS) -o $@ $^\n"
)
make = Project(
    "make test",
    {"calc.c": C, "test_calc.c": C_TEST, "Makefile": MAKEFILE, ".gitignore": "run_tests\n"},
    "calc.c",
    "make",
)

SH = "add() { a=$1 b=$2; echo $((a - b)); }\n"
SH_CHECK = '. ./calc.sh\n[ "$(add 2 3)" = "$(cat expected.txt)" ] || exit 1\necho fine\n'
script = Project("sh check.sh", {"calc.sh": SH, "check.sh": SH_CHECK, "expected.txt": "5\n"}, "calc.sh")

PY_CHECK = "import sys\nimport calc\n\n\ndef main():\n    return calc.add(2, 3) != 5\n\n\nsys.exit(main())\n"
python_script = Project(f"{PYTHON} check.py", {"calc.py": CALC, "check.py": PY_CHECK}, "calc.py")
