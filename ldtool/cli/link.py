"""`ldtool link`, which is also `ld.ldtool`."""

from __future__ import annotations

import gc
import sys

from ldtool import progress
from ldtool.cli.console import say
from ldtool.link.arguments import help_text, parse_arguments, version_text
from ldtool.link.report import Report


def run(arguments: list[str]) -> int:
    gc.disable()  # the process ends with the link
    options = parse_arguments(arguments)
    if options.show:
        print(help_text() if options.show == "help" else version_text(full=options.show == "version"))
        if options.show != "banner" or not options.inputs:
            return 0
    from ldtool.api.link import run_link

    options.may_fork = True
    report = Report(options)
    try:
        with progress.shown():
            run_link(options, report)
    finally:
        sys.stdout.writelines(line + "\n" for line in report.printed)
        sys.stderr.writelines(line + "\n" for line in report.logged)
    say(report.findings)
    return 0
