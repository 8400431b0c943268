"""The results of images run as tests, for people and as JUnit XML."""

from __future__ import annotations

import re
from typing import NamedTuple

from ldtool.diagnostics import Finding

_SHOWN_LINES = 40
_VERDICTS = {"timeout": "timed out", "fault": "fault", "refused": "could not be run", "unmodelled": "could not be run"}


class Result(NamedTuple):
    image: str
    status: int
    reason: str
    output: str
    findings: tuple[Finding, ...]
    seconds: float

    @property
    def verdict(self) -> str:
        return _VERDICTS.get(self.reason, f"status {self.status}")

    @property
    def messages(self) -> str:
        return "\n".join(finding.render() for finding in self.findings)

    def render(self) -> str:
        """A line, and for a failure the end of what the firmware printed."""
        head = f"FAIL {self.image}: {self.verdict}" if self.status else f"PASS {self.image}"
        printed = self.output.splitlines()[-_SHOWN_LINES:] if self.status else []
        return "\n    ".join([head, *printed, *self.messages.splitlines()])


def summary(results: list[Result]) -> str:
    failed = sum(1 for result in results if result.status)
    return f"{len(results) - failed} passed, {failed} failed"


def junit_xml(suite_name: str, results: list[Result]) -> str:
    from xml.etree import ElementTree

    errors = sum(1 for result in results if result.reason == "refused")
    failures = sum(1 for result in results if result.status) - errors
    totals = {"tests": str(len(results)), "failures": str(failures), "errors": str(errors)}
    totals["time"] = f"{sum(result.seconds for result in results):.3f}"
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals, name=suite_name)
    for result in results:
        case = ElementTree.SubElement(
            suite, "testcase", name=result.image, classname=suite_name, time=f"{result.seconds:.3f}"
        )
        if result.status:
            kind = "error" if result.reason == "refused" else "failure"
            ElementTree.SubElement(case, kind, message=result.verdict).text = result.messages
        ElementTree.SubElement(case, "system-out").text = result.output
    ElementTree.indent(root)
    text = ElementTree.tostring(root, "unicode")
    legal = re.sub(
        "[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", "\ufffd", text
    )  # XML cannot even escape these
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{legal}\n'
