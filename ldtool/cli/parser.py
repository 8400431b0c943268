"""argparse, with ldtool's way of refusing: status 1, and the nearest known option."""

from __future__ import annotations

import argparse
from typing import NoReturn

from ldtool.diagnostics import LdtoolError, did_you_mean


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str, epilog: str = "", usage: str | None = None) -> None:
        super().__init__(
            prog=f"ldtool {command}",
            usage=usage,
            description=description,
            epilog=epilog,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )

    def error(self, message: str) -> NoReturn:
        raise LdtoolError(message, help=f"see `{self.prog} --help`")

    def parse(self, arguments: list[str]) -> argparse.Namespace:
        options, unknown = self.parse_known_intermixed_args(arguments)
        if unknown and unknown[0].startswith("-"):
            option = unknown[0].partition("=")[0]
            hint = did_you_mean(option, self._option_string_actions)
            raise LdtoolError(f"unknown option {option}", help=hint or f"see `{self.prog} --help`")
        if unknown:
            self.error(f"unexpected argument {unknown[0]}")
        return options
