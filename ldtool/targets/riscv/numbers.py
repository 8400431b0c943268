"""The relocation types that relaxation reads and writes, as the psABI numbers them."""

from typing import Final

NONE: Final = 0
JAL: Final = 17
CALL: Final = 18
CALL_PLT: Final = 19
GOT_HI20: Final = 20
TLS_GOT_HI20: Final = 21
TLS_GD_HI20: Final = 22
PCREL_HI20: Final = 23
PCREL_LO12_I: Final = 24
PCREL_LO12_S: Final = 25
HI20: Final = 26
LO12_I: Final = 27
LO12_S: Final = 28
TPREL_HI20: Final = 29
TPREL_LO12_I: Final = 30
TPREL_LO12_S: Final = 31
TPREL_ADD: Final = 32
ALIGN: Final = 43
RVC_JUMP: Final = 45
RVC_LUI: Final = 46
GPREL_I: Final = 47
GPREL_S: Final = 48
TPREL_I: Final = 49
TPREL_S: Final = 50
RELAX: Final = 51
SET_ULEB128: Final = 60
SUB_ULEB128: Final = 61
TLSDESC_HI20: Final = 62
TLSDESC_LOAD_LO12: Final = 63
TLSDESC_ADD_LO12: Final = 64
TLSDESC_CALL: Final = 65
