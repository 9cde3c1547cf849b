/* For emulators only: there is no checksum, and RAM is not initialised. */

    .section .boot, "ax"
    .word 0x80371240, 0xF, 0x80000400, 0x1444
    .org 0x20
    .ascii "SCRIMMAGE FIGHTER   "
    .org 0x3B
    .ascii "NZZE"

    .org 0x40                       /* copies the program from the cartridge */
    li $t0, 0xA4600000
    li $t1, 0x400
    sw $t1, 0($t0)
    li $t1, 0x10001000
    sw $t1, 4($t0)
    li $t1, 0x3000 - 1
    sw $t1, 12($t0)
1:  lw $t1, 16($t0)
    andi $t1, 3
    bnez $t1, 1b
    li $t1, 2
    sw $t1, 16($t0)
    li $t1, 0x80000400
    jr $t1

    .section .start, "ax"
    li $sp, 0x8009FF00
    li $t0, 0xA0000180              /* the interrupt vector */
    lw $t1, vector
    sw $t1, 0($t0)
    sw $zero, 4($t0)
    li $t1, 0x30000401              /* the FPU, and the interrupts of the console's chips */
    mtc0 $t1, $12
    jal power_on

    /* A program that polled for the next frame would run many times slower in the emulator. */
    .set noreorder
1:  b 1b
    nop
vector:
    j interrupt
    nop
interrupt:                          /* only the idle loop is interrupted, so nothing is saved */
    jal frame
    nop
    eret
