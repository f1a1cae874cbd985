@ _start calls thumb, whose last instruction calls leaf. As in glibc, _start has no CFI.
    .syntax unified
    .cfi_sections .debug_frame
    .text
    .arm
    .type _start, %function
_start:
    blx thumb
    udf #0
    .size _start, . - _start

    .type exidx_only, %function
exidx_only:
    .fnstart
    .save {r4, lr}
    push {r4, lr}
    blx thumb
    pop {r4, pc}
    .fnend
    .size exidx_only, . - exidx_only

    .type leaf, %function
leaf:
    .cfi_startproc
    bx lr
    .cfi_endproc
    .size leaf, . - leaf

    .thumb
    .type thumb, %function
thumb:
    .cfi_startproc
    push {r4, lr}
    .cfi_def_cfa_offset 8
    .cfi_offset r4, -8
    .cfi_offset lr, -4
    blx leaf
    .cfi_endproc
    .size thumb, . - thumb
