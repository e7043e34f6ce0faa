"""Which files are tests, and which are a runner's settings, by their names."""

import re

from nexforge.proof.scope import CheckScope
from nexforge.proof.test_runners import ECOSYSTEMS
from nexforge.proof.test_runners.interface import FileRole, InlineTests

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
_TOOL_SETTINGS = re.compile(r"\.?([a-z0-9]+?)(?:rc|ignore|\.config\.\w+|(?:rc)?\.(?:toml|ini|jsonc?|ya?ml|c?js))?")


def is_code(name: str) -> bool:
    return bool(_IS_CODE.search(name))


def role_of(name: str, scope: CheckScope) -> FileRole | None:
    own_roles = [each.role_of(name, scope) for each in ECOSYSTEMS]
    is_named_as_test, is_in_test_folder = _TEST_NAME.search(name), _TEST_FOLDER.search(name)
    if name in scope.check_files and not (is_named_as_test or is_in_test_folder):
        return FileRole.RUNNER_SETTINGS
    if FileRole.RUNNER_SETTINGS in own_roles or _is_linter_settings(name, scope):
        return FileRole.RUNNER_SETTINGS
    if scope.may_run_as_test(name):
        if is_named_as_test or FileRole.TEST in own_roles or (name in scope.given_to_runner and is_code(name)):
            return FileRole.TEST
        if is_in_test_folder:
            return FileRole.TEST if is_code(name) or name in scope.check_files else FileRole.TEST_DATA
    return FileRole.SHADOW if FileRole.SHADOW in own_roles else None


def marker_of_test(name: str) -> bytes:
    """Text that makes a file of this name a test, if there is any."""
    return next(filter(None, (each.test_marker(name) for each in ECOSYSTEMS)), b"")


def inline_tests_of(name: str) -> InlineTests | None:
    return next(filter(None, (each.inline_tests(name) for each in ECOSYSTEMS)), None)


def with_approved_settings(name: str, approved: str | None, present: str | None, scope: CheckScope) -> str | None:
    """The present text with the runner's settings as approved. For most files that is the approved text."""
    if present is not None and name not in scope.check_files:
        for ecosystem in ECOSYSTEMS:
            if (merged := ecosystem.with_approved_settings(name, approved, present, scope)) is not None:
                return merged
    return approved


def _is_linter_settings(name: str, scope: CheckScope) -> bool:
    own_name = name.rpartition("/")[2].lower()
    settings = _TOOL_SETTINGS.fullmatch(own_name) if scope.linters and "." in own_name else None
    return bool(settings and settings[1] in scope.linters)
