@ Starts a Cortex-M with a floating-point unit, calls main and hands its result to the emulator. The emulator's RAM starts as
@ zeros, and cortex_m.ld allows no initialised data, so there is nothing to copy or clear.
    .syntax unified
    .thumb
    .section .vectors, "a"
    .word stack_top, reset, fault, fault

    .text
    .global reset
    .thumb_func
reset:
    ldr r0, =0xe000ed88     @ CPACR: allow the floating-point unit
    mov r1, #0xf << 20
    str r1, [r0]
    isb
    bl main
exit:
    mov r1, r0
    ldr r0, =0x20026        @ ADP_Stopped_ApplicationExit
    push {r0, r1}
    mov r1, sp
    mov r0, #0x20           @ SYS_EXIT_EXTENDED
    bkpt 0xab

    .thumb_func
fault:
    mov r0, #99
    b exit
