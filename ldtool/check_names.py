"""The stable name of every check, and what --silence and --strict do with findings. docs/checks.md explains each."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ldtool.diagnostics import Finding, LdtoolError, did_you_mean

SUMMARIES = {
    # Start-up
    "data-not-copied": "start-up leaves out some or all of a section that is stored in one place and runs in another",
    "data-wrong-source": "start-up copies a section from somewhere other than its load address",
    "data-overwritten": "one of start-up's loops runs over what another has set up",
    "range-misaligned": "start-up walks a range in words, but an end of it is not aligned",
    "run-before-copy": "code is called before start-up has copied it to its run address",
    "bss-not-zeroed": "variables that C sets to zero lie outside what start-up clears",
    "constructors-not-run": "constructors are dropped, or lie outside what start-up calls",
    "initialiser-discarded": "a variable with a value is in a NOLOAD section",
    "symbol-read-as-value": "code reads memory at a script symbol that stands for a size",
    # Vectors and entry
    "vector-table-missing": "the vector table is not in the image",
    "vector-table-misplaced": "the vector table is not where the core can find it",
    "vector-not-thumb": "a Cortex-M vector lacks the Thumb bit",
    "vector-base-misaligned": "the address written to VTOR or mtvec is not aligned",
    "entry-not-first": "the image starts with an ordinary function, not with the reset code",
    "handler-not-installed": "a handler was written, but the table holds the default one",
    # The stack
    "stack-misaligned": "the initial stack pointer is not aligned as the ABI requires",
    "stack-outside-ram": "the stack starts where there is no RAM",
    "stack-overlaps-data": "the stack starts on top of variables",
    "stack-cleared": "start-up clears the stack that it is using",
    # Memory
    "region-overlap": "two regions overlap, and the stack of one is on the contents of the other",
    "image-too-large": "the stored image runs past the end of its memory",
    "stored-in-ram": "a section's only copy is in RAM, where programming the flash does not put it",
    "writable-in-rom": "a variable that the program writes is in read-only memory",
    "outside-memory": "a section lies where the board has no memory",
    # The processor
    "wrong-core": "code needs instructions that the core lacks",
    "fpu-off": "a floating-point instruction runs before the FPU is enabled",
    "gp-not-set": "RISC-V code reaches data through gp, which nothing loads",
    # At boot
    "uninitialised-read": "a pointer in a section that nothing prepares is used before it is written",
    "vector-base-not-set": "an exception goes through one vector table while its handler is in another",
    "stack-not-set": "code uses a stack pointer that nothing has loaded",
    "stack-overflow": "the stack grows into variables, or off the end of RAM",
    "stack-meets-heap": "the stack and the heap overwrite each other",
    "wrong-load-address": "the image is programmed somewhere other than where it was linked for",
    "overlay-not-resident": "a call or a return reaches an overlay that is not loaded",
    "bad-access": "a read or write where there is nothing, or a write to ROM",
    "bad-jump": "a jump to where there is no code",
    "illegal-instruction": "an instruction that the core does not have",
    "unaligned-access": "an unaligned access that the core cannot make",
    "division-by-zero": "a division by zero, with its trap on",
    "bad-stack": "a Cortex-M exception cannot be stacked or unstacked",
    "bad-return": "a Cortex-M exception returns wrongly",
    "masked-svc": "SVC runs where it cannot be taken",
    "breakpoint": "a breakpoint instruction runs with no debugger",
    "parked-handler": "an exception's handler never returns",
    "unhandled-exception": "an exception has no handler",
    "endless-poll": "a loop waits for a register that nothing will change",
    "expected-text": "the text of --expect never comes",
    "not-modelled": "the firmware uses something that ldtool has no model of",
    # Conversion
    "image-gap": "a section is stored far from the rest, so a raw image is mostly filling",
    "image-overlap": "two sections overlap in the image",
    "image-empty": "the image has no bytes",
    "section-left-out": "a list of -j options misses a section that belongs in the image",
    "section-not-found": "a change of address names no section",
    "uf2-no-family": "a UF2 file for an RP2040 or RP2350 has no family id",
    "format-not-given": "the output's name suggests a format that no -O asks for",
}


def silenced_names(words: Iterable[str]) -> set[str]:
    """Each word is a name, several with commas between, or `all`."""
    names = {name for word in words for name in word.split(",")}
    for name in sorted(names - {*SUMMARIES, "all"}):
        hint = did_you_mean(name, SUMMARIES) or "`ldtool check --list` shows the names"
        raise LdtoolError(f"--silence: there is no check called {name}", help=hint)
    return set(SUMMARIES) if "all" in names else names


def screened(findings: Iterable[Finding], silenced: Sequence[str], strict: bool = False) -> list[Finding]:
    """Those that are not silenced. With `strict`, the named ones are errors."""
    names = silenced_names(silenced)
    kept = [finding for finding in findings if finding.name not in names]
    return [finding._replace(severity="error") if strict and finding.name else finding for finding in kept]
