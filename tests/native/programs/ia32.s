# _start calls push_register, which pushes a register and calls leaf.
    .text
_start:
    .cfi_startproc
    .cfi_undefined eip
    call push_register
    hlt
    .cfi_endproc
    .size _start, . - _start

push_register:
    .cfi_startproc
    push %ebx
    .cfi_adjust_cfa_offset 4
    .cfi_offset ebx, -8
    call leaf
    hlt
    .cfi_endproc
    .size push_register, . - push_register

leaf:
    .cfi_startproc
    ret
    .cfi_endproc
    .size leaf, . - leaf
