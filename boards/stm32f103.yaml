description: STM32F103C8 and F103RB, as on the Blue Pill and Nucleo boards
cpu: cortex-m3
clock: 8MHz
priority_bits: 4
memory:
  - {name: FLASH, kind: rom, origin: 0x08000000, length: 128K}
  - {name: BOOT, kind: mirror, origin: 0x00000000, of: FLASH}
  - {name: SYSTEM, kind: rom, origin: 0x1FFFF000, length: 0x7E0}
  - {name: OPTIONS, kind: rom, origin: 0x1FFFF7E4, length: 0x41C}  # the unique ID and the option bytes
  - {name: RAM, kind: ram, origin: 0x20000000, length: 20K}
devices:
  - {name: PERIPHERALS, type: storage, origin: 0x40000000, length: 144K}
  - {name: TIM2, type: stm32-timer, origin: 0x40000000, irq: 28}
  - {name: TIM3, type: stm32-timer, origin: 0x40000400, irq: 29}
  - {name: TIM4, type: stm32-timer, origin: 0x40000800, irq: 30}
  - {name: USART2, type: stm32-usart, origin: 0x40004400, irq: 38, console: true}
  - {name: USART3, type: stm32-usart, origin: 0x40004800, irq: 39, console: true}
  - {name: USB, type: unmodelled, origin: 0x40005C00}
  - {name: CAN, type: unmodelled, origin: 0x40006400}
  - {name: TIM1, type: stm32-timer, origin: 0x40012C00, irq: 25}
  - {name: USART1, type: stm32-usart, origin: 0x40013800, irq: 37, console: true}
  - {name: DMA1, type: unmodelled, origin: 0x40020000}
  - {name: RCC, type: stm32f1-rcc, origin: 0x40021000, clock: 8MHz}
  - {name: FPEC, type: stm32f1-flash, origin: 0x40022000, bank: FLASH}
  - {name: CRC, type: unmodelled, origin: 0x40023000}
registers:
  - {name: FLASH_SIZE, address: 0x1FFFF7E0, reset: 128, read_only: 0xFFFFFFFF}
  - {name: RTC_CRL, address: 0x40002804, reset: 0x28, read_only: 0x28}
  - {name: WWDG_CR, address: 0x40002C00, reset: 0x7F, unmodelled: the window watchdog, unmodelled_bits: 0x80}
  - {name: IWDG_KR, address: 0x40003000, unmodelled: the watchdog, unmodelled_bits: 0x4000}
  - {name: SPI2_SR, address: 0x40003808, reset: 0x3, read_only: 0xFF}
  - {name: ADC1_SR, address: 0x40012400, follows: {1: ADC1_CR2.0}}
  - {name: ADC1_CR2, address: 0x40012408, self_clearing: 0x0060000C}
  - {name: SPI1_SR, address: 0x40013008, reset: 0x3, read_only: 0xFF}
  - {name: RCC_CR, address: 0x40021000, reset: 0x83, follows: {1: 0, 17: 16, 25: 24}}
  - {name: RCC_CFGR, address: 0x40021004, follows: {3..2: 1..0}}
  - {name: RCC_BDCR, address: 0x40021020, follows: {1: 0}}
  - {name: RCC_CSR, address: 0x40021024, reset: 0x0C000000, follows: {1: 0}}
  - {name: DBGMCU_IDCODE, address: 0xE0042000, reset: 0x20036410, read_only: 0xFFFFFFFF}
