"""What the processor can do, going by the merged build attributes."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ldtool.link.options import LinkOptions

_TAG_ARCH, _TAG_PROFILE, _TAG_THUMB_USE = 6, 7, 9
_V4T, _V6T2, _V6K, _V7, _V6M, _V6SM, _V7EM, _V8, _V8R, _V8M_BASE, _V8M_MAIN = 2, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17
_V8_1M_MAIN, _V9 = 21, 22


class Core(NamedTuple):
    is_thumb_only: bool = False
    has_thumb2: bool = False
    has_long_bl: bool = False  # Thumb's BL reaches 16 MB, not 4
    has_movw: bool = False
    has_blx: bool = False
    has_arm_nop: bool = False
    has_security_extension: bool = False
    needs_a8_fix: bool = False
    needs_pic_veneers: bool = False


def core_of(attribute: Callable[[int], int], options: LinkOptions) -> Core:
    arch, profile, thumb_use = attribute(_TAG_ARCH), attribute(_TAG_PROFILE), attribute(_TAG_THUMB_USE)
    given = options.target_options
    has_thumb2 = thumb_use == 2 if thumb_use < 3 else arch in (_V6T2, _V7, _V7EM, _V8, _V8R, _V8M_MAIN, _V8_1M_MAIN)
    # An erratum of the ARM1176 makes BLX unsafe in anything that might run on one.
    has_blx = arch > _V4T if given.get("fix-arm1176") == "no" else arch == _V6T2 or arch > _V6K
    may_be_a8 = arch == _V7 and profile in (0, ord("A"))
    return Core(
        is_thumb_only=profile == ord("M")
        if profile
        else arch in (_V6M, _V6SM, _V7EM, _V8M_BASE, _V8M_MAIN, _V8_1M_MAIN),
        has_thumb2=has_thumb2,
        has_long_bl=arch == _V6T2 or arch >= _V7,
        has_movw=has_thumb2 or arch == _V8M_BASE,
        has_blx=has_blx or "use-blx" in given,
        has_arm_nop=arch in (_V6T2, _V6K, _V7, _V8, _V8R, _V9),
        has_security_extension=arch >= _V8M_BASE and profile == ord("M"),
        needs_a8_fix=given["fix-cortex-a8"] != "no" if "fix-cortex-a8" in given else may_be_a8,
        needs_pic_veneers=options.pie or "pic-veneer" in given,
    )
