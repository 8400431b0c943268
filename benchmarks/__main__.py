"""Prints the benchmark's tables as Markdown.

usage: python -m benchmarks [--list] [PART...]

With parts of names, it runs only the rows whose "table: row" name holds one of them.
"""

import contextlib
import os
import platform
import re
import sys
import tempfile
from pathlib import Path

from benchmarks import boots, commands, links, scaling
from benchmarks.measure import ARM, LDTOOL, run

TABLES = (links.TABLE, links.FIRST_LINKS, scaling.TABLE, boots.TABLE, commands.TABLE)


def describe_machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    tools = (LDTOOL, ARM + "ld", "ld.lld-22", "qemu-system-arm")
    ldtool, *peers = [run(tool, "--version").stdout.splitlines()[0] for tool in tools]
    versions = "; ".join(re.sub(r" \(.*?\)", "", peer) for peer in peers)
    machine = f"{os.cpu_count()} cores of {processor}"
    return f"{ldtool} on Python {platform.python_version()}, with {machine}.\nPeers: {versions}."


def print_row(cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def main(words):
    names = {f"{table.name}: {row}": (table, row) for table in TABLES for row in table.rows}
    if words == ["--list"]:
        print("\n".join(names))
        return
    chosen = [names[name] for name in names if not words or any(word.lower() in name.lower() for word in words)]
    if not chosen:
        sys.exit(__doc__)
    print(describe_machine())
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["LDTOOL_CACHE"] = os.path.join(folder, "cache")
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        previous = None
        for table, row in chosen:
            if table is not previous:
                print(f"\n### {table.name}\n")
                print_row(["Work", *table.headings])
                print("|---" * (1 + len(table.headings)) + "|")
            print_row([row, *table.rows[row]()])
            previous = table


main(sys.argv[1:])
