"""One small project for each runner. `add` works, the test `legacy` fails, and the feature is `mul` with a test."""

import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from tests.parts import JARS, MAVEN_REPOSITORY, need
from tests.proof.projects import CARGO, PYPROJECT, PYTHON
from tests.world import PYTEST


@dataclass(frozen=True)
class Feature:
    check: str
    start: dict
    change: dict
    witness: str
    old_failure: str
    reason: str  # a part of why that fails
    program: str = "sh"

    def behind(self, check, program, **files):
        return replace(
            self, check=check, program=program, start=self.start | {k.replace("_", "."): v for k, v in files.items()}
        )

    def set_up(self, world):
        need(self.program)
        world.drop_tests()
        (world.project / "greeting.py").unlink()
        if self.program in ("jest", "vitest", "mocha", "ava"):
            link_packages(Path(shutil.which(self.program)).parent.parent, world.project / "node_modules")
        world.put(".gitignore", "node_modules\nbuild\ntarget\nCargo.lock\n.gradle\n.tox\n*.xml\n!pom.xml\n")
        put_all(world, self.start)
        world.commit_all()


def link_packages(installed, folder):
    """Each by itself: a runner writes its cache beside them, and the sandbox allows that only inside the project."""
    folder.mkdir()
    for package in installed.iterdir():
        if package.name == ".bin" or not package.name.startswith("."):
            (folder / package.name).symlink_to(package)


def put_all(world, files):
    for name, text in files.items():
        (world.project / name).unlink() if text is None else world.put(name, text)


ADD = "def add(a, b):\n    return a + b\n"
MUL = ADD + "\n\ndef mul(a, b):\n    return a * b\n"
ADD_TEST = "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n"
MUL_TEST = "from calc import mul\n\n\ndef test_mul():\n    assert mul(2, 3) == 6\n"
OLD_TEST = "class TestOld:\n    def test_legacy(self):\n        assert 1 == 2, 'no csv'\n"
pytest_ = Feature(
    PYTEST,
    {"calc.py": ADD, "tests/test_calc.py": ADD_TEST, "tests/test_old.py": OLD_TEST, "pyproject.toml": PYPROJECT},
    {"calc.py": MUL, "tests/test_mul.py": MUL_TEST},
    "tests/test_mul.py::test_mul",
    "tests/test_old.py::TestOld::test_legacy",
    "no csv",
)

UNIT_TEST = """import unittest
import calc

class Calc(unittest.TestCase):
    def test_add(self):
        self.assertEqual(calc.add(2, 3), 5)
    def test_legacy(self):
        with self.subTest(1):
            self.fail("no csv")
"""
unittest = Feature(
    f"PYTHONPATH=src {PYTHON} -m unittest",
    {"src/calc.py": ADD, "test_calc.py": UNIT_TEST},
    {
        "src/calc.py": MUL,
        "test_calc.py": UNIT_TEST + "    def test_mul(self):\n        self.assertEqual(calc.mul(2, 3), 6)\n",
    },
    "test_calc.Calc.test_mul",
    "test_calc.Calc.test_legacy",
    "no csv",
)


def _script(runner, head, ending="js", group="describe", separator="{file} > calc > {title}"):
    """`head` makes `test`, `assert` and `calc` known."""
    is_module = "import" in head
    add, mul = (
        f"export const {name} = (a{':number' * (ending == 'ts')}, b) => a {sign} b;\n"
        if is_module
        else f"exports.{name} = (a, b) => a {sign} b;\n"
        for name, sign in (("add", "+"), ("mul", "*"))
    )
    file = f"test/calc.test.{ending}"

    def tests(*cases):
        body = "".join(
            f'  test("{title}", ({"" if group else "t"}) => {{ {line}; {"" if group else "t.pass();"} }});\n'
            for title, line in cases
        )
        return head + (f'{group}("calc", () => {{\n{body}}});\n' if group else body)

    equal = "assert.strictEqual" if group else "t.is"
    old = [("adds", f"{equal}(calc.add(2, 3), 5)"), ("legacy", f'{equal}(1, 2, "no csv")')]
    return Feature(
        "npm test",
        {"package.json": f'{{"scripts": {{"test": "{runner}"}}}}', f"calc.{ending}": add, file: tests(*old)},
        {f"calc.{ending}": add + mul, file: tests(*old, ("multiplies", f"{equal}(calc.mul(2, 3), 6)"))},
        separator.format(file=file, title="multiplies"),
        separator.format(file=file, title="legacy"),
        "no csv",
        runner.split()[0],
    )


_REQUIRES = 'const assert = require("assert");\nconst calc = require("../calc.js");\n'
_IMPORTS = 'import assert from "assert";\nimport * as calc from "../calc";\nimport { describe, test } from "vitest";\n'

GO_TEST = """package calc

import "testing"

func TestAdd(t *testing.T) {
	if Add(2, 3) != 5 {
		t.Fatal("no")
	}
}

func TestLegacy(t *testing.T) {
	t.Run("csv", func(t *testing.T) { t.Error("no csv") })
}
"""
GO_ADD = "package calc\n\nfunc Add(a, b int) int { return a + b }\n"
go = Feature(
    "go test ./...",
    {"calc.go": GO_ADD, "calc_test.go": GO_TEST, "go.mod": "module calc\n\ngo 1.18\n"},
    {
        "calc.go": GO_ADD + "\nfunc Mul(a, b int) int { return a * b }\n",
        "calc_test.go": GO_TEST + '\nfunc TestMul(t *testing.T) {\n\tif Mul(2, 3) != 6 {\n\t\tt.Fatal("no")\n\t}\n}\n',
    },
    "calc.TestMul",
    "calc.TestLegacy/csv",
    "no csv",
    "go",
)

RUST = """pub fn add(a: i32, b: i32) -> i32 { a + b }
// code
#[cfg(test)]
mod tests {
    #[test]
    fn adds() { assert_eq!(super::add(2, 3), 5); }
    #[test]
    fn legacy() { assert!(false, "no csv"); }
    // tests
}
"""
RUST_MUL = RUST.replace("// code", "pub fn mul(a: i32, b: i32) -> i32 { a * b }")
cargo = Feature(
    "cargo test -q",
    {"src/lib.rs": RUST, "Cargo.toml": CARGO},
    {"src/lib.rs": RUST_MUL.replace("// tests", "#[test]\n    fn multiplies() { assert_eq!(super::mul(2, 3), 6); }")},
    "tests::multiplies",
    "tests::legacy",
    "no csv",
    "cargo",
)

CMAKE = """cmake_minimum_required(VERSION 3.16)
project(calc CXX)
enable_testing()
add_executable(adds calc.cpp tests/adds.cpp)
add_test(NAME adds COMMAND adds)
add_test(NAME legacy COMMAND sh -c "echo no csv; false")
"""
C_ADD = "int add(int a, int b) { return a + b; }\n"
ctest = Feature(
    "cmake -B build >/dev/null && cmake --build build && ctest --test-dir build",
    {
        "calc.cpp": C_ADD,
        "tests/adds.cpp": "int add(int, int);\nint main() { return add(2, 3) != 5; }\n",
        "CMakeLists.txt": CMAKE,
    },
    {
        "calc.cpp": C_ADD + "int mul(int a, int b) { return a * b; }\n",
        "tests/muls.cpp": "int mul(int, int);\nint main() { return mul(2, 3) != 6; }\n",
        "CMakeLists.txt": CMAKE + "add_executable(muls calc.cpp tests/muls.cpp)\nadd_test(NAME muls COMMAND muls)\n",
    },
    "muls",
    "legacy",
    "no csv",
    "ctest",
)

JAVA = "class Calc {\n  static int add(int a, int b) { return a + b; }\n}\n"
JAVA_TEST = """import static org.junit.Assert.*;
import org.junit.Test;
public class CalcTest {
  @Test public void adds() { assertEquals(5, Calc.add(2, 3)); }
  @Test public void legacy() { fail("no csv"); }
}
"""
POM = """<project><modelVersion>4.0.0</modelVersion><groupId>calc</groupId><artifactId>calc</artifactId>
<version>1</version><properties><maven.compiler.source>8</maven.compiler.source>
<maven.compiler.target>8</maven.compiler.target></properties>
<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency>
</dependencies></project>
"""
maven = Feature(
    f"mvn -o -B -q -Dmaven.repo.local={MAVEN_REPOSITORY} test",
    {"src/main/java/Calc.java": JAVA, "src/test/java/CalcTest.java": JAVA_TEST, "pom.xml": POM},
    {
        "src/main/java/Calc.java": JAVA[:-2] + "  static int mul(int a, int b) { return a * b; }\n}\n",
        "src/test/java/CalcTest.java": JAVA_TEST[:-2]
        + "  @Test public void muls() { assertEquals(6, Calc.mul(2, 3)); }\n}\n",
    },
    "CalcTest#muls",
    "CalcTest#legacy",
    "no csv",
    "mvn",
)
GRADLE = (
    f"apply plugin: 'java'\ndependencies {{ testImplementation files('{JARS}/junit4.jar', '{JARS}/hamcrest.jar') }}\n"
)
TOX = f"[tox]\nskipsdist = true\n[testenv]\nallowlist_externals = *\ncommands = {PYTEST}\n"

RUBY_ADD = "module Calc\n  def self.add(a, b)\n    a + b\n  end\nend\n"
RUBY_MUL = RUBY_ADD.replace("  end\n", "  end\n\n  def self.mul(a, b)\n    a * b\n  end\n")
RUBY_TEST = """require "calc"
class CalcTest < {base}
  def test_add; assert_equal 5, Calc.add(2, 3); end
  def test_legacy; flunk "no csv"; end
end
"""
RAKEFILE = 'require "rake/testtask"\nRake::TestTask.new { |task| task.pattern = "test/*_test.rb" }\n'


def _ruby(library, base):
    test = f'require "{library}"\n{RUBY_TEST.format(base=base)}'
    longer = test.removesuffix("end\n") + "  def test_mul; assert_equal 6, Calc.mul(2, 3); end\nend\n"
    start = {"lib/calc.rb": RUBY_ADD, "test/calc_test.rb": test, "Rakefile": RAKEFILE}
    change = {"lib/calc.rb": RUBY_MUL, "test/calc_test.rb": longer}
    return Feature("rake test && true", start, change, "CalcTest#test_mul", "CalcTest#test_legacy", "no csv", "rake")


SPEC = 'require "calc"\nRSpec.describe Calc do\n  it("is legacy") { expect(1).to eq(2), "no csv" }\n  {more}\nend\n'
rspec = Feature(
    "rspec --fail-fast",
    {"lib/calc.rb": RUBY_ADD, "spec/calc_spec.rb": SPEC.replace("{more}", "it { expect(Calc.add(2, 3)).to eq 5 }")},
    {
        "lib/calc.rb": RUBY_MUL,
        "spec/mul_spec.rb": 'require "calc"\ndescribe "乘法" do\n  it \'is "6"\' do\n    expect(Calc.mul(2, 3)).to eq 6\n  end\nend\n',  # noqa: E501
    },
    'spec/mul_spec.rb > 乘法 > is "6"',
    "spec/calc_spec.rb > Calc > is legacy",
    "no csv",
    "rspec",
)

PHP_ADD = "<?php\nfunction add(int $a, int $b): int { return $a + $b; }\n"
PHP_TEST = """<?php
namespace Tests;
require_once __DIR__ . '/../calc.php';
class CalcTest extends \\PHPUnit\\Framework\\TestCase {
    public function testRisky(): void { add(2, 3); }
    public function testLegacy(): void { $this->fail('no csv'); }
}
"""
PHP_MUL_TEST = """    /** @dataProvider cases */
    public function testMul($product): void { $this->assertSame($product, mul(2, 3)); }
    public static function cases(): array { return ['small' => [6]]; }
}
"""
phpunit = Feature(
    "sh check.sh && true",
    {"calc.php": PHP_ADD, "tests/CalcTest.php": PHP_TEST, "check.sh": "phpunit --stop-on-failure tests\n"},
    {
        "calc.php": PHP_ADD + "function mul(int $a, int $b): int { return $a * $b; }\n?>\n",
        "tests/CalcTest.php": PHP_TEST.removesuffix("}\n") + PHP_MUL_TEST,
    },
    "Tests\\CalcTest::testMul[small]",
    "Tests\\CalcTest::testLegacy",
    "no csv",
    "phpunit",
)

FEATURES = {
    "pytest": pytest_,
    "pytest with xdist": pytest_.behind(f"{PYTEST} -p xdist -n 2", "sh"),
    "pytest behind make, which sets PYTHONPATH": pytest_.behind(
        "make test", "make", Makefile=f"test:\n\tPYTHONPATH=. {PYTEST}\n"
    ),
    "pytest behind uv": pytest_.behind(
        f"uv run --no-project --offline --python {Path(sys.executable).as_posix()} {PYTEST}", "sh"
    ),
    "pytest behind tox": pytest_.behind(f"{PYTHON} -m tox -q", "sh", tox_ini=TOX),
    "unittest": unittest,
    "jest": _script("jest --bail", _REQUIRES),
    "vitest": _script("vitest run --bail 1", _IMPORTS, "ts"),
    "mocha": _script("mocha --bail", _REQUIRES + "const test = it;\n"),
    "ava": _script(
        "ava --fail-fast",
        _REQUIRES + 'const test = require("ava").default ?? require("ava");\n',
        group="",
        separator="{title}",
    ),
    "node": _script("node --test", _REQUIRES + 'const { describe, test } = require("node:test");\n'),
    "go": go,
    "go behind make": go.behind("make test", "go", Makefile="test:\n\tgo test ./...\n"),
    "cargo": cargo,
    "cargo nextest": replace(
        cargo.behind("cargo nextest run --fail-fast && true", "cargo-nextest"),
        witness="calc::tests::multiplies",
        old_failure="calc::tests::legacy",
    ),
    "ctest": ctest,
    "minitest": _ruby("minitest/autorun", "Minitest::Test"),
    "test-unit": _ruby("test/unit", "Test::Unit::TestCase"),
    "rspec": rspec,
    "phpunit": phpunit,
    # Debian's Surefire waits ten seconds for the JVM that it has forked. Another test takes that way.
    "maven": maven.behind(f"{maven.check} -DforkCount=0", "mvn"),
}
WARM = ["pytest", "unittest", "jest", "vitest", "mocha", "node", "go"]  # `test_lines.py` proves a feature with each
gradle = maven.behind("gradle --offline -q test", "gradle", build_gradle=GRADLE)
