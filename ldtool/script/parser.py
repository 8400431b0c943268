"""Parses one file of a GNU ld script."""

from __future__ import annotations

from typing import Any

from ldtool.diagnostics import LdtoolError
from ldtool.script.builder import Builder
from ldtool.script.lalr import run_tables, tables_of
from ldtool.script.scanner import Scanner


def parse(text: str, path: str, start: str) -> tuple[Any, Any]:
    """What the grammar's rule `start` builds from the text, and the warnings."""
    tables = tables_of("gnu_script")
    scanner = Scanner(text, path)
    return run_tables(tables, start, scanner, Builder(scanner), _explain), tuple(scanner.warnings)


def _explain(*evidence: Any) -> LdtoolError:
    from ldtool.script.mistakes import explain

    return explain(*evidence)
