/* `src/board/mod.rs` has the table of interrupts. The linker script of cortex-m-rt includes this file. */
