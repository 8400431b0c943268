"""Messages go to standard error, in colour only on a terminal."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable

from ldtool.diagnostics import Finding


def say(findings: Iterable[Finding]) -> None:
    colour = sys.stderr.isatty() and not os.environ.get("NO_COLOR")
    for finding in findings:
        print(finding.render(colour), file=sys.stderr)
