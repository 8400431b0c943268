"""The devices that a board file can name. A device's module is imported only when a board has one."""

from __future__ import annotations

from importlib import import_module

from ldtool.board.model import DeviceSpec
from ldtool.diagnostics import LdtoolError, did_you_mean
from ldtool.emulator.devices.base import Device

TYPES = {
    "storage": "declared.Storage",
    "unmodelled": "declared.Unmodelled",
    "systick": "cortex_m.SysTick",
    "cmsdk-uart": "primecell.CmsdkUart",
    "cmsdk-timer": "primecell.CmsdkTimer",
    "pl011": "primecell.Pl011",
    "pl190": "primecell.Pl190",
    "sp804": "primecell.Sp804",
    "clint": "riscv.Clint",
    "plic": "riscv.Plic",
    "ns16550": "riscv.Ns16550",
    "sifive-uart": "riscv.SifiveUart",
    "sifive-test": "riscv.SifiveTest",
    "nrf51-uart": "nrf51.Nrf51Uart",
    "nrf51-timer": "nrf51.Nrf51Timer",
    "nrf51-rng": "nrf51.Nrf51Rng",
    "nrf51-nvmc": "nrf51.Nrf51Nvmc",
    "stm32-usart": "stm32.Usart",
    "stm32-timer": "stm32.Timer",
    "stm32-timer32": "stm32.WideTimer",
    "stm32f1-rcc": "stm32.F1Clocks",
    "stm32f4-rcc": "stm32.F4Clocks",
    "stm32f1-flash": "stm32.F1Flash",
    "stm32f4-flash": "stm32.F4Flash",
    "s3c2440-uart": "s3c2440.S3cUart",
    "s3c2440-timer": "s3c2440.S3cTimers",
    "s3c2440-intc": "s3c2440.S3cInterrupts",
    "s3c2440-nand": "s3c2440.S3cNand",
}


def make_device(spec: DeviceSpec) -> Device:
    if spec.type not in TYPES:
        hint = did_you_mean(spec.type, TYPES) or f"the types are {', '.join(TYPES)}"
        raise LdtoolError(f"there is no device of type {spec.type}", span=spec.span, help=hint)
    module, name = TYPES[spec.type].split(".")
    device: Device = getattr(import_module(f"{__name__}.{module}"), name)()
    return device
