/* An ordinary script. All that it says of overlays is that there is a region for them. */
ENTRY(Reset_Handler)
MEMORY
{
  FLASH (rx) : ORIGIN = 0x08000000, LENGTH = 128K
  OVL (rx)   : ORIGIN = 0x20000000, LENGTH = 256
  RAM (rw)   : ORIGIN = 0x20000100, LENGTH = 20K - 256
}
INCLUDE sections.lds
