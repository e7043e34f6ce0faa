"""Reads the report files that runners write: JUnit XML, and the lines of NexForge's own reporters."""

import codecs
import io
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.parsers.expat import errors as xml_errors

import msgspec

from nexforge.proof.test_results.report import Outcome, Report, ReportedTest, short_reason

MAX_REPORT_BYTES = 100_000_000  # of one kind of file, in one run
MAX_TESTS = 500_000

_ESCAPE = re.compile(rb"\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f]..))")
_NOT_XML = re.compile(
    r"""(?:\x1b|&\#27;|&\#x1b;)\[[\d;]*m | [\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]
      | &\#0*(?:[0-8]|1[124-9]|2\d|3[01]|6553[45]); | &\#x0*(?:[0-8bcef]|1[\da-f]|d[89a-f]\w\w|fff[ef]);""",
    re.IGNORECASE | re.VERBOSE,
)
_ENDS_TOO_SOON = {
    xml_errors.codes[message]
    for message in (
        xml_errors.XML_ERROR_NO_ELEMENTS,
        xml_errors.XML_ERROR_UNCLOSED_TOKEN,
        xml_errors.XML_ERROR_UNCLOSED_CDATA_SECTION,
    )
}
_ASSERTION = re.compile(r"assert|comparison|expect|^Failed\b", re.IGNORECASE)
_CRASH = re.compile(r"^(?:[\w.$]+(?:Error|Exception)\b|SEGFAULT|Timeout|NUMERICAL|ILLEGAL)")

Reader = Callable[[Path, Report], None]
JunitNaming = Callable[[str, str], tuple[str, str]]  # from a case's class name and name to its id and its unit


class _End(msgspec.Struct):
    is_forgiving: bool


def read_files(paths: Iterable[Path], reader: Reader, report: Report) -> bool:
    """Adds their tests to the report, and notes there if one cannot be read whole. False if there is no file."""
    files = sorted(path for path in paths if path.is_file())
    if sum(path.stat().st_size for path in files) > MAX_REPORT_BYTES:
        report.problem = "report_huge"
        return True
    for path in files:
        try:
            reader(path, report)
        except (OSError, LookupError, RecursionError, ElementTree.ParseError) as error:
            if getattr(error, "code", None) in _ENDS_TOO_SOON:
                report.problem = "report_cut"
            else:
                report.problem, report.cause = "report_unreadable", short_reason(f"{path.name}: {error}")
        except ValueError:  # of JSON, which the runners write whole or not to its end
            report.problem = "report_cut"
    if len(report.tests) > MAX_TESTS:
        report.tests, report.problem = {}, "report_huge"
    return bool(files)


def _with_short_reason(test: ReportedTest) -> ReportedTest:
    return msgspec.structs.replace(test, reason=short_reason(test.reason))


def read_own_lines(
    path: Path, report: Report, explain: Callable[[ReportedTest], ReportedTest] = _with_short_reason
) -> None:
    """One test a line, and then a line that says that the run came to its end."""
    *lines, last = json_in(path).splitlines()
    report.is_forgiving |= msgspec.json.decode(last, type=_End).is_forgiving
    decoder = msgspec.json.Decoder(ReportedTest)
    for test in map(decoder.decode, lines):
        report.add(explain(test) if test.reason else test)


def json_in(path: Path) -> bytes:
    """A test of encodings may have half a surrogate pair in its title, which no strict reader of JSON takes."""
    return _ESCAPE.sub(lambda found: b"?" if found[1] else found[0], path.read_bytes())


def by_class_and_name(class_name: str, name: str) -> tuple[str, str]:
    return (name, "") if class_name in ("", name) else (f"{class_name}#{name}", class_name)


def junit_reader(naming: JunitNaming = by_class_and_name) -> Reader:
    def read(path: Path, report: Report) -> None:
        for case in cases_in(path):
            test_id, unit = naming(case.get("classname", ""), case.get("name", ""))
            report.add(junit_test(case, test_id, unit))

    return read


def is_crash(reason: str) -> bool:
    """Whether a failure's message, which begins with the error's type, tells of something else than an assertion."""
    found = _CRASH.match(reason)
    return bool(found and not _ASSERTION.search(found[0]))


def cases_in(path: Path) -> Iterator[ElementTree.Element]:
    """As a stream, since a report may hold all that its tests printed."""
    for _, element in ElementTree.iterparse(io.StringIO(_xml_text(path.read_bytes()))):
        if element.tag.rpartition("}")[2] == "testcase":
            yield element
            element.clear()


def _xml_text(data: bytes) -> str:
    """Runners copy in what a test has printed, with colour codes and stray bytes that XML forbids."""
    declared = re.match(rb"""\s*<\?xml[^>]*encoding=["']([\w.-]+)""", data[:200])
    encoding = declared[1].decode() if declared else "utf-8-sig"
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif encoding.lower().startswith("utf"):  # .NET declares UTF-16 for what is then saved as UTF-8
        encoding = "utf-8"
    return _NOT_XML.sub("", data.decode(encoding, "replace")).lstrip()


def junit_test(case: ElementTree.Element, test_id: str, unit: str) -> ReportedTest:
    parts = {part.tag.rpartition("}")[2]: part for part in case}
    failure = parts.get("failure", parts.get("error"))
    if failure is None:
        is_skipped = "skipped" in parts or case.get("status") in ("disabled", "notrun")
        return ReportedTest(test_id, "skipped" if is_skipped else "passed", unit)
    kind, message = failure.get("type", ""), failure.get("message") or failure.text or ""
    if not message and (printed := parts.get("system-out")) is not None:
        message = (printed.text or "").strip().rpartition("\n")[2]
    reason = short_reason(message if message.startswith(kind) else f"{kind}: {message}")
    outcome: Outcome = "unloaded" if message == "collection failure" else "failed"
    return ReportedTest(test_id, outcome, unit, reason, "failure" not in parts or is_crash(reason))
