"""The space between sections: filling it, and dividing an image at it."""

from __future__ import annotations

from collections.abc import Sequence

from ldtool.diagnostics import LdtoolError
from ldtool.image.numbers import address_range
from ldtool.objcopy.document import Part
from ldtool.objcopy.options import Bank, Options

LARGE_GAP = 1 << 20


def in_load_order(parts: list[Part]) -> list[Part]:
    return sorted((part for part in parts if part.is_loaded), key=lambda part: (part.lma, part.size))


def padded(parts: list[Part], options: Options) -> list[Part]:
    """Applies --gap-fill and --pad-to, which lengthen the section before the gap."""
    loaded = in_load_order(parts)
    paddings = {}
    for part, following in zip(loaded, [*loaded[1:], None], strict=False):
        if following is None:
            paddings[id(part)] = (options.pad_to or 0) - part.end
        elif options.gap_fill is not None:
            paddings[id(part)] = following.lma - part.end
    return [part._replace(padding=max(paddings.get(id(part), 0), 0)) for part in parts]


def clusters(loaded: list[Part]) -> list[list[Part]]:
    """Sections in load order, divided at each large gap."""
    groups: list[list[Part]] = []
    end = 0
    for part in loaded:
        if not groups or part.lma - end > LARGE_GAP:
            groups.append([])
        groups[-1].append(part)
        end = max(end, part.end)
    return groups


def by_bank(parts: list[Part], banks: Sequence[Bank]) -> list[tuple[Bank, list[Part]]]:
    """What each bank holds, for those that hold anything. Without `banks`, each cluster is one."""
    loaded = [part for part in in_load_order(parts) if part.size]
    if not banks:
        starts = [group[0].lma for group in clusters(loaded)]
        banks = [Bank(f"{start:#010x}", start, end) for start, end in zip(starts, [*starts[1:], 1 << 65], strict=False)]
    held = [(bank, [inside for part in loaded if (inside := _clipped(part, bank))]) for bank in banks]
    for part in loaded:
        if sum(inside.size for bank in banks if (inside := _clipped(part, bank))) < part.size:
            raise LdtoolError(
                f"{part.name} is stored at {address_range(part.lma, part.end)}, which is not all in the board's memory",
                *(f"{bank.name} is {address_range(bank.start, bank.end)}" for bank in banks),
            )
    return [(bank, inside) for bank, inside in held if inside]


def _clipped(part: Part, bank: Bank) -> Part | None:
    start, end = max(part.lma, bank.start), min(part.end, bank.end)
    if start >= end or part.data is None:
        return None
    return part._replace(lma=start, size=end - start, data=memoryview(part.data)[start - part.lma : end - part.lma])
