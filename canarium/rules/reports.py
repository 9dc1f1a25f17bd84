"""An Action Test report as text, JSON or JUnit XML, in UTF-8 whatever the locale."""

from pydantic_core import to_json

from canarium.rules.action_tests import ActionTestReport, ActionTestResult
from canarium.rules.coverage import Coverage


def as_text(report: ActionTestReport, *, coverage: bool) -> bytes:
    lines = ["Canarium Action Tests", f"Rules: {report.config_path}", f"Cases: {report.cases_path}", ""]
    for result in report.results:
        verdict = "PASS" if result.passed else "FAIL"
        lines.append("\n      ".join([f"{verdict}  {result.name}", _comparison(result), *_details(result)]))
    if coverage:
        lines += ["", coverage_text(report.coverage)]
    lines += ["", f"{report.passed} passed · {report.failed} failed", ""]
    return "\n".join(lines).encode()


def as_json(report: ActionTestReport, *, coverage: bool) -> bytes:
    document = report.heading() | {"results": report.results}
    if coverage:
        document["coverage"] = report.coverage
    return to_json(document, indent=2, ensure_ascii=True) + b"\n"


def as_junit(report: ActionTestReport) -> bytes:
    from canarium.junit import JUnitCase, junit_xml

    cases = [
        JUnitCase(
            result.name,
            result.tool,
            "passed" if result.passed else "error" if result.error else "failure",
            _comparison(result),
            "\n".join(_details(result)),
        )
        for result in report.results
    ]
    return junit_xml(report.cases_path, cases)


def coverage_text(coverage: Coverage) -> str:
    title = (
        f"Coverage: {coverage.covered} of {coverage.total} tools, checks and policies both passed and failed"
    )
    gaps = [f"{gap.kind} {gap.name}: never {' or '.join(gap.never)}" for gap in coverage.gaps]
    return "\n      ".join([title, *gaps])


def _comparison(result: ActionTestResult) -> str:
    return f"{result.tool}: expected {result.expected}, got {result.actual}"


def _details(result: ActionTestResult) -> list[str]:
    return [*result.reasons, f"error: {result.error}"] if result.error else result.reasons
