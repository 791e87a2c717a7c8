/* QEMU's mps2-an386. The heap is the board's separate PSRAM; see src/board.rs. */
MEMORY
{
  FLASH : ORIGIN = 0x00000000, LENGTH = 4M
  RAM : ORIGIN = 0x20000000, LENGTH = 4M
}
