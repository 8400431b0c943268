"""The messages of one link. Most errors are gathered, so that one run shows them all."""

from __future__ import annotations

from ldtool.diagnostics import Finding, LdtoolError, Span
from ldtool.link.options import LinkOptions


class Report:
    def __init__(self, options: LinkOptions) -> None:
        self.options = options
        self.findings: list[Finding] = []
        self.printed: list[str] = []  # lines that an option asked for, for standard output
        self.logged: list[str] = []  # and for standard error
        self._seen: set[Finding] = set()
        self.has_failed = False

    def add(self, finding: Finding) -> None:
        is_warning = finding.severity == "warning"
        if finding in self._seen or (is_warning and not self.options.show_warnings):
            return
        self._seen.add(finding)
        self.findings.append(finding)
        self.has_failed |= finding.severity == "error" or (is_warning and self.options.fatal_warnings)

    def error(self, message: str, *notes: str, span: Span | None = None, help: str = "") -> None:
        self.add(Finding(message, notes, span, help))

    def warn(self, message: str, *notes: str, span: Span | None = None, help: str = "") -> None:
        self.add(Finding(message, notes, span, help, "warning"))

    def stop_on_error(self) -> None:
        if not self.has_failed or self.options.keep_output_on_error:
            return
        if all(finding.severity != "error" for finding in self.findings):
            self.error("warnings are errors, because of --fatal-warnings")
        raise LdtoolError.of(self.findings)
