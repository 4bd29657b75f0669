/* A part with 128 kB of flash and 16 kB of RAM, at the addresses of QEMU's mps2-an386. */
MEMORY {
    flash (rx) : ORIGIN = 0, LENGTH = 128K
    ram (rw) : ORIGIN = 0x20000000, LENGTH = 16K
}
ENTRY(reset)
SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > flash
    .ARM.exidx : { *(.ARM.exidx*) } > flash
    .data : { data_start = .; *(.data*) data_end = .; } > ram AT > flash
    .bss (NOLOAD) : { bss_start = .; *(.bss*) *(COMMON) bss_end = .; } > ram
    data_in_flash = LOADADDR(.data);
    end = bss_end; /* printf's heap starts here */
    stack_top = ORIGIN(ram) + LENGTH(ram);
}
