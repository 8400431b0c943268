"""Running ldtool, the cross tools and the peers from a test."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# `make test` names the command of an installed wheel, so that the tests see what users get.
LDTOOL = os.environ.get("LDTOOL") or str(Path(sys.executable).with_name("ldtool"))
ARM = "arm-none-eabi-"
RISCV = "riscv64-unknown-elf-"


def run(*command, cwd=None, check=True, input="", timeout=120, env=None):
    result = subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env=env,
        input=input,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
    )
    assert not (check and result.returncode), f"{command} gave {result.returncode}:\n{result.stdout}{result.stderr}"
    return result


def ldtool(*arguments, **options):
    result = run(LDTOOL, *arguments, **options)
    assert "Traceback" not in result.stderr, result.stderr
    return result


def assemble(path, text, cpu="cortex-m3"):
    run(ARM + "as", f"-mcpu={cpu}", "-o", path, input=f".syntax unified\n{text}\n")
