/* A small microcontroller, within the memory of QEMU's mps2-an386 and mps3-an547. */
MEMORY {
    flash (rx) : ORIGIN = 0, LENGTH = 512K
    ram (rw) : ORIGIN = 0x20000000, LENGTH = 512K
}
ENTRY(reset)
SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) *(.ARM.exidx*) } > flash
    .data : { *(.data*) } > ram
    .bss (NOLOAD) : { *(.bss*) *(COMMON) } > ram
    stack_top = ORIGIN(ram) + LENGTH(ram);
}
ASSERT(SIZEOF(.data) == 0, "the weights and tables must be in read-only memory")
