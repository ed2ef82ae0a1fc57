/* The code that arm64_test.c unwinds. It is never run. Each `at` names a place in a function. */
.macro function name
    .globl \name
    .protected \name
    .type \name, %function
\name:
.endm
.macro at name
    .globl \name
\name:
.endm

    .text
function root
    .cfi_startproc
    .cfi_undefined x30
    bl outer
at in_root
    brk #0
    .cfi_endproc

/* As GCC has it: the frame pointer at the bottom, and rules by the stack pointer. */
function outer
    .cfi_startproc
    .cfi_b_key_frame
    hint #27 /* pacibsp */
    .cfi_negate_ra_state
    stp x29, x30, [sp, #-64]!
    .cfi_def_cfa_offset 64
    .cfi_offset x29, -64
    .cfi_offset x30, -56
    mov x29, sp
    blr x1
at in_outer
    bl imported
    brk #0
    .cfi_endproc

function leaf
    .cfi_startproc
    add x0, x0, #1
at in_leaf
    ret
    .cfi_endproc

/* As LLVM 14 has it: rules that hold only in the body. */
function late
    .cfi_startproc
    sub sp, sp, #48
    stp x29, x30, [sp, #32]
    add x29, sp, #32
at in_prologue
    str x19, [sp, #16]
    .cfi_def_cfa x29, 16
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    bl leaf
    ldp x29, x30, [sp, #32]
at in_epilogue
    add sp, sp, #48
at at_tail_call
    b leaf
    .cfi_endproc

/* Its rules claim that a call leaves the link register alone. */
function careless
    .cfi_startproc
    sub sp, sp, #16
    .cfi_def_cfa_offset 16
    bl leaf
at in_careless
    brk #0
    .cfi_endproc

/* The rest have no rules. */
function large
    stp x29, x30, [sp, #-16]!
    mov x12, #0x100
    sub sp, sp, x12
    bl leaf
at in_large
    mov x12, #0x100
    add sp, sp, x12
    ldp x29, x30, [sp], #16
    ret

function endless
    sub sp, sp, #32
    str x30, [sp, #8]
    bl leaf
at in_endless
/* What follows a call that never returns is another function. */
function neighbour
    ret

    nop
function signal_return
    mov x8, #139
    svc #0

function spawn
    .cfi_startproc
    mov x8, #220
    svc #0
at after_clone
    cmp x0, #0
    b.eq root
    ret
    .cfi_endproc

/* In the manner of V8 and of CRuby. */
function frameless
    stp x0, x30, [sp, #-16]!
    bl leaf
at in_frameless_call
    ldp x0, x30, [sp], #16
    ret

function to_heap
    mov x3, #0xd2c0
    add x0, x0, x3
    b leaf

function count_up
    ldr w2, [x19, #576]
    mov x0, x19
    add w2, w2, #1
    str w2, [x19, #576]
    ret

function receiver
    mrs x1, tpidr_el0
    .inst 0x90000000 /* adrp x0, this page */
    ldr x2, [x0, #0x3e8]
    add x0, x0, #0x3e8
    blr x2
    ldr x0, [x1, x0]
    ret
at the_end
