description: STM32F407VG, as on the Discovery board
cpu: cortex-m4
clock: 16MHz
priority_bits: 4
memory:
  - {name: FLASH, kind: rom, origin: 0x08000000, length: 1M}
  - {name: BOOT, kind: mirror, origin: 0x00000000, of: FLASH}
  - {name: CCM, kind: ram, origin: 0x10000000, length: 64K}
  - {name: SYSTEM, kind: rom, origin: 0x1FFF0000, length: 0x7A20}  # with the OTP area and the unique ID
  - {name: OPTIONS, kind: rom, origin: 0x1FFFC000, length: 16}
  - {name: RAM, kind: ram, origin: 0x20000000, length: 128K}
  - {name: BKPSRAM, kind: ram, origin: 0x40024000, length: 4K}
devices:
  - {name: CALIBRATION, type: storage, origin: 0x1FFF7A20, length: 16}
  - {name: PERIPHERALS, type: storage, origin: 0x40000000, length: 512K}
  - {name: TIM2, type: stm32-timer32, origin: 0x40000000, irq: 28}
  - {name: TIM3, type: stm32-timer, origin: 0x40000400, irq: 29}
  - {name: TIM4, type: stm32-timer, origin: 0x40000800, irq: 30}
  - {name: TIM5, type: stm32-timer32, origin: 0x40000C00, irq: 50}
  - {name: TIM6, type: stm32-timer, origin: 0x40001000, irq: 54}
  - {name: TIM7, type: stm32-timer, origin: 0x40001400, irq: 55}
  - {name: USART2, type: stm32-usart, origin: 0x40004400, irq: 38, console: true}
  - {name: USART3, type: stm32-usart, origin: 0x40004800, irq: 39, console: true}
  - {name: UART4, type: stm32-usart, origin: 0x40004C00, irq: 52, console: true}
  - {name: UART5, type: stm32-usart, origin: 0x40005000, irq: 53, console: true}
  - {name: CAN, type: unmodelled, origin: 0x40006400, length: 2K}
  - {name: TIM1, type: stm32-timer, origin: 0x40010000, irq: 25}
  - {name: USART1, type: stm32-usart, origin: 0x40011000, irq: 37, console: true}
  - {name: USART6, type: stm32-usart, origin: 0x40011400, irq: 71, console: true}
  - {name: SDIO, type: unmodelled, origin: 0x40012C00}
  - {name: CRC, type: unmodelled, origin: 0x40023000}
  - {name: RCC, type: stm32f4-rcc, origin: 0x40023800}
  - {name: FPEC, type: stm32f4-flash, origin: 0x40023C00, bank: FLASH}
  - {name: DMA1, type: unmodelled, origin: 0x40026000}
  - {name: DMA2, type: unmodelled, origin: 0x40026400}
  - {name: ETHERNET, type: unmodelled, origin: 0x40028000, length: 5K}
  - {name: USB_OTG_HS, type: unmodelled, origin: 0x40040000, length: 256K}
  - {name: USB_OTG_FS, type: unmodelled, origin: 0x50000000, length: 256K}
  - {name: RNG, type: unmodelled, origin: 0x50060800}
  - {name: FSMC, type: storage, origin: 0xA0000000, length: 4K}
registers:
  - {name: FLASH_SIZE, address: 0x1FFF7A20, reset: 0x04000000, read_only: 0xFFFFFFFF}
  - {name: RTC_ISR, address: 0x4000280C, reset: 0x27, read_only: 0x27, follows: {6: 7}}
  - {name: WWDG_CR, address: 0x40002C00, reset: 0x7F, unmodelled: the window watchdog, unmodelled_bits: 0x80}
  - {name: IWDG_KR, address: 0x40003000, unmodelled: the watchdog, unmodelled_bits: 0x4000}
  - {name: SPI2_SR, address: 0x40003808, reset: 0x3, read_only: 0xFF}
  - {name: SPI3_SR, address: 0x40003C08, reset: 0x3, read_only: 0xFF}
  - {name: PWR_CR, address: 0x40007000, reset: 0x4000, self_clearing: 0xC}
  - {name: PWR_CSR, address: 0x40007004, reset: 0x4000, read_only: 0x4000, follows: {3: 9, 17..16: PWR_CR.17..16}}
  - {name: ADC1_SR, address: 0x40012000, follows: {1: ADC1_CR2.0}}
  - {name: ADC1_CR2, address: 0x40012008, self_clearing: 0x40400000}
  - {name: SPI1_SR, address: 0x40013008, reset: 0x3, read_only: 0xFF}
  - {name: SYSCFG_MEMRMP, address: 0x40013800, unmodelled: the remapping of address 0, unmodelled_bits: 0x3}
  - {name: SYSCFG_CMPCR, address: 0x40013820, follows: {8: 0}}
  - {name: RCC_CR, address: 0x40023800, reset: 0x83, follows: {1: 0, 17: 16, 25: 24, 27: 26, 29: 28}}
  - {name: RCC_PLLCFGR, address: 0x40023804, reset: 0x24003010}
  - {name: RCC_CFGR, address: 0x40023808, follows: {3..2: 1..0}}
  - {name: RCC_BDCR, address: 0x40023870, follows: {1: 0}}
  - {name: RCC_CSR, address: 0x40023874, reset: 0x0E000000, follows: {1: 0}}
  - {name: RCC_PLLI2SCFGR, address: 0x40023884, reset: 0x20003000}
  - {name: DBGMCU_IDCODE, address: 0xE0042000, reset: 0x10076413, read_only: 0xFFFFFFFF}
