"""Numbers as people write them: 0x2000_0000, 256 KiB, 72MHz, 10ms. Each reader gives None for anything else."""

from __future__ import annotations

import re
from collections.abc import Mapping

_SIZES = {"": 1, "b": 1} | {
    prefix + suffix: 1 << shift for prefix, shift in (("k", 10), ("m", 20), ("g", 30)) for suffix in ("", "b", "ib")
}
_FREQUENCIES = {"": 1, "hz": 1, "khz": 10**3, "mhz": 10**6, "ghz": 10**9}
_DURATIONS = {"": 1, "s": 1, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9, "m": 60, "min": 60, "h": 3600}
_QUANTITY = re.compile(r"(0x[0-9a-f]{1,20}|0b[01]{1,64}|[0-9]{0,20}\.[0-9]{1,20}|[0-9]{1,20})\s*([a-zµ]*)")


def _scaled(text: str, units: Mapping[str, float]) -> float | None:
    match = _QUANTITY.fullmatch(text.strip().lower().replace("_", ""))
    if not match or match[2] not in units:
        return None
    digits = match[1]
    if re.fullmatch("0[0-9]+", digits) and int(digits):
        return None  # 08000000 could be octal, decimal or hexadecimal
    return (float(digits) if "." in digits else int(digits, 0)) * units[match[2]]


def size(text: str) -> int | None:
    """A size or an address. K, KB and KiB all mean 1024, as in linker scripts."""
    value = _scaled(text, _SIZES)
    return int(value) if value is not None and value == int(value) else None


def frequency(text: str) -> int | None:
    return round(_scaled(text, _FREQUENCIES) or 0) or None


def seconds(text: str) -> float | None:
    return _scaled(text, _DURATIONS)
