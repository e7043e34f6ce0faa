"""Java under Maven or Gradle. Both leave JUnit files in their build folders."""

import os
import re
import shlex
from pathlib import Path

from nexforge.proof.scope import CheckScope, Read
from nexforge.proof.test_results.orders import Orders, within_limit
from nexforge.proof.test_runners.interface import Ecosystem, Patterns, with_options
from nexforge.system.programs import find_program

_BUILD_FILE = re.compile(r"(?:^|/)(?:pom\.xml|(?:build|settings)\.gradle(?:\.kts)?|libs\.versions\.toml)$")
_MAVEN, _GRADLE = frozenset({"mvn", "mvnw"}), frozenset({"gradle", "gradlew"})
_MODULE_DEPTHS = ("", "*/", "*/*/", "*/*/*/")


class Java(Ecosystem):
    """Java. Its build files are not protected: a test that one of them skips or leaves out is missed by its id."""

    patterns = Patterns(program="mvn|gradle", test_start=r"@(?:Parameterized)?Test\b", import_line="import")

    def own_test_command(self, root: Path, read: Read) -> str:
        if read("pom.xml"):
            if read("mvnw"):
                return "./mvnw -B test"
            if find_program("mvn"):
                return "mvn -B test"
        if read("build.gradle") or read("build.gradle.kts"):
            if read("gradlew"):
                return "./gradlew test"
            if find_program("gradle"):
                return "gradle test"
        return ""

    def is_build_file(self, name: str) -> bool:
        return bool(_BUILD_FILE.search(name))

    def junit_globs(self, scope: CheckScope) -> list[str]:
        folders = ["target/surefire-reports", "target/failsafe-reports"] if scope.words & _MAVEN else []
        if scope.words & _GRADLE:
            folders.append("build/test-results/*")
        return [f"{module}{folder}/TEST-*.xml" for module in _MODULE_DEPTHS for folder in folders]

    def variables(self, scope: CheckScope) -> dict[str, str]:
        """A daemon that is already running would build outside the sandbox and the private view."""
        options = f"{os.getenv('GRADLE_OPTS', '')} -Dorg.gradle.daemon=false".strip()
        return {"GRADLE_OPTS": options} if scope.words & _GRADLE else {}

    def reporting_command(self, command: str, orders: Orders) -> str:
        """Gradle would not run tests that it takes for up to date, and so write no report."""
        options = " cleanTest --no-build-cache"
        if orders.goes_on and re.search(r"\bgradlew?\b", command):
            script = orders.folder / "going_on.gradle"
            script.write_text("allprojects { tasks.withType(Test) { ignoreFailures = true } }\n", encoding="utf-8")
            orders.hidden_exit_code.touch()
            options += f" --init-script {shlex.quote(str(script))}"
        return with_options(command, "gradlew?", lambda given: f"{options}{given}")

    def reporting_variables(self, scope: CheckScope, orders: Orders) -> dict[str, str]:
        if not scope.words & _MAVEN:
            return {}
        options = []
        patterns = {f"{test.unit.partition('$')[0]}*" for test in orders.chosen}  # with the nested classes
        classes = ",".join(sorted(patterns))
        if re.fullmatch(r"(?:[\w.]+\*,?)+", within_limit(classes)):
            options += [f"-Dtest={classes}", "-DfailIfNoTests=false", "-Dsurefire.failIfNoSpecifiedTests=false"]
        if orders.goes_on:  # to the next module, too
            orders.hidden_exit_code.touch()
            options.append("-Dmaven.test.failure.ignore=true")
        return {"MAVEN_OPTS": " ".join([os.getenv("MAVEN_OPTS", ""), *options]).strip()} if options else {}
