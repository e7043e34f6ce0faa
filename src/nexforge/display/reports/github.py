"""A change's gaps as GitHub's workflow commands, which put each on its line of the pull request."""

from nexforge.base.wording import t
from nexforge.display.reports.findings import functions_in_words, gap_in_words, stretches_of
from nexforge.events import Findings


def workflow_warnings(findings: Findings, folder: str) -> list[str]:
    """`folder` is the project's within the repository. A removed line is marked at its old number."""
    warnings = []
    for function in findings.untested:
        place = (folder + function.file, function.line, function.line)
        warnings.append(_warning(*place, t("github.untested"), functions_in_words(function)))
    for stretch in stretches_of(findings):
        title = t("github.not_run" if stretch[0].run is False else "github.unnoticed")
        place = (folder + stretch[0].file, stretch[0].line, stretch[-1].line)
        warnings.append(_warning(*place, title, gap_in_words(stretch)))
    return warnings


def _warning(file: str, first: int, last: int, title: str, details: str) -> str:
    message = _escaped(f"{title}: {details}" if details else title)
    return f"::warning file={_property(file)},line={first},endLine={last},title={_property(title)}::{message}"


def _escaped(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _property(text: str) -> str:
    return _escaped(text).replace(":", "%3A").replace(",", "%2C")
