/* No interrupt has a handler of its own. The linker script of cortex-m-rt includes this file. */
