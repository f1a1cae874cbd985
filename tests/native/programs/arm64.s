// _start calls with_frame, which calls leaf and, through the PLT, puts.
    .text
    .globl _start
    .type _start, %function
_start:
    .cfi_startproc
    .cfi_undefined x30
    bl with_frame
    brk #0
    .cfi_endproc
    .size _start, . - _start

    .type with_frame, %function
with_frame:
    .cfi_startproc
    stp x29, x30, [sp, #-32]!
    .cfi_def_cfa_offset 32
    .cfi_offset x29, -32
    .cfi_offset x30, -24
    bl leaf
    bl puts
    brk #0
    .cfi_endproc
    .size with_frame, . - with_frame

    .type leaf, %function
leaf:
    .cfi_startproc
    ret
    .cfi_endproc
    .size leaf, . - leaf

// Like the dynamic loader's entry, this has no CFI.
    .type no_cfi_entry, %function
no_cfi_entry:
    brk #0
    .size no_cfi_entry, . - no_cfi_entry
