/* The cartridge: a header and boot code, and from 0x1000 the program, which runs from RAM. */
SECTIONS {
    .boot 0xA4000000 : AT(0) { *(.boot) }
    .program 0x80000400 : AT(0x1000) { *(.start) *(.text*) *(.rodata*) }
    ASSERT(SIZEOF(.program) <= 0x3000, "boot.S copies 0x3000 bytes")
    /* A write to a page of code would make the emulator compile it again. RAM starts as zeros. */
    .variables 0x80090000 (NOLOAD) : { *(.bss*) }
    settings = 0x800A0000;
    match = 0x800A0010;
    /DISCARD/ : { *(*) }
}
