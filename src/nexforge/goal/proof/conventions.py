"""Which files are tests, and which steer a runner, by their names."""

import enum
import re
import sys

from nexforge.goal.proof.collecting import is_collected
from nexforge.goal.proof.scope import LINTERS, CheckScope


class FileRole(enum.Enum):
    TEST = enum.auto()
    TEST_DATA = enum.auto()
    RUNNER_SETTINGS = enum.auto()
    SHADOW = enum.auto()  # if it is new, it would be loaded in place of a part of the runner


_CODE = r"\.(?:py|pyc|so|pyd|[cm]?[jt]sx?|go|rs|sh|bash|bats|c|cc|cpp|h|hpp|java|kt|rb|php|pl|t|cs|swift|lua|exs?)$"
_IS_CODE = re.compile(_CODE, re.IGNORECASE)
# In these languages "spec" names a test only where the runner is set up so.
_OTHER_LANGUAGE = r"(?!.*\.(?:py|go|rs)$)"
_TEST_FOLDER = re.compile(
    rf"""(?:^|/)(?:
        tests? | e2e | testdata | __tests__ | __mocks__ | __snapshots__ | (?:unit|integration)[-_]?tests?
      | specs?{_OTHER_LANGUAGE}
    )/""",
    re.IGNORECASE | re.VERBOSE,
)
_TEST_NAME = re.compile(rf"(?:^|/)(?:tests?(?:[-_.][^/]*)?|[^/]+[-_.](?:tests?|spec{_OTHER_LANGUAGE})){_CODE}", re.I)
_UNITTEST_NAME = re.compile(r"(?:^|/)test[^/]*\.py$")
_STEERING = re.compile(
    r"""(?:^|/)(?:
        conftest\.py | \.?pytest\.(?:ini|toml) | tox\.(?:ini|toml) | noxfile\.py | \.coveragerc
      | pyproject\.toml | setup\.cfg | [^/]+\.(?:dist|egg)-info/entry_points\.txt
      | package\.json | \.npmrc | \.yarnrc(?:\.yml)? | bunfig\.toml | \.(?:mocha|nyc|c8|tap)rc(?:\.\w+)?
      | (?:jest|vitest|vite|ava|karma|playwright|cypress)\.(?:config|conf|setup|workspace)\.\w+ | setuptests\.\w+
      | cargo\.toml | \.cargo/config(?:\.toml)? | rust-toolchain(?:\.toml)? | \.config/nextest\.toml | go\.work
    )$""",
    re.IGNORECASE | re.VERBOSE,
)
_MAKEFILE = re.compile(r"(?:^|/)(?:(?:gnu)?makefile|[^/]+\.mk)$", re.IGNORECASE)
_MODULE = re.compile(r"(?P<folder>.*/)??(?P<name>\w+)(?:/__(?:init|main)__)?(?:\.[\w-]+)?\.(?:py|pyc|so|pyd)")
_RUNNER_MODULES = {"pytest", "_pytest", "pluggy", "unittest", "sitecustomize", "usercustomize"}
_IMPORTED_BY_RUNNERS = {"iniconfig", "packaging", "pygments", "py", "tomli", "exceptiongroup", "colorama", "coverage"}


def may_be_doctest(name: str) -> bool:
    """Unasked, pytest runs the examples in a file of this name."""
    return bool(re.search(r"(?:^|/)test[^/]*\.txt$", name))


def is_code(name: str) -> bool:
    return bool(_IS_CODE.search(name))


def is_makefile(name: str) -> bool:
    return bool(_MAKEFILE.search(name))


def role_of(name: str, scope: CheckScope) -> FileRole | None:
    own_name = name.rpartition("/")[2].lower()
    if name in scope.check_files and not (_TEST_NAME.search(name) or _TEST_FOLDER.search(name)):
        return FileRole.RUNNER_SETTINGS
    if _STEERING.search(name) or (scope.makes and is_makefile(name)) or _is_linter_config(own_name, scope):
        return FileRole.RUNNER_SETTINGS
    if not scope.only_inspects or name in scope.check_files:
        if _TEST_NAME.search(name) or ("unittest" in scope.words and _UNITTEST_NAME.search(name)):
            return FileRole.TEST
        if (name in scope.given_to_runner and is_code(name)) or is_collected(name, scope.collected):
            return FileRole.TEST
        if _TEST_FOLDER.search(name):
            return FileRole.TEST if is_code(name) or name in scope.check_files else FileRole.TEST_DATA
    return FileRole.SHADOW if _is_shadow(name, scope) else None


def _is_linter_config(own_name: str, scope: CheckScope) -> bool:
    config = re.fullmatch(
        r"\.?([a-z0-9]+?)(?:rc|ignore|\.config\.\w+|(?:rc)?\.(?:toml|ini|jsonc?|ya?ml|c?js))?", own_name
    )
    return bool(config and "." in own_name and config[1] in LINTERS and config[1] in scope.words)


def _is_shadow(name: str, scope: CheckScope) -> bool:
    module = _MODULE.fullmatch(name)
    if not module:
        return False
    if module["name"] in _RUNNER_MODULES or (module["name"] in LINTERS and module["name"] in scope.words):
        return True
    # `python -m` looks in the working folder first.
    imported = module["name"] in sys.stdlib_module_names or module["name"] in _IMPORTED_BY_RUNNERS
    return imported and (module["folder"] or "") in scope.folders and bool({"pytest", "unittest"} & scope.words)
