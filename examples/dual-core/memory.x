/* QEMU's mps2-an521, at its secure addresses. The heap is the board's separate RAM; see src/board.rs. */
MEMORY
{
  FLASH : ORIGIN = 0x10000000, LENGTH = 4M
  RAM : ORIGIN = 0x38000000, LENGTH = 2M
  SECOND_STACK : ORIGIN = 0x38200000, LENGTH = 2M
}

_second_stack_start = ORIGIN(SECOND_STACK) + LENGTH(SECOND_STACK);
