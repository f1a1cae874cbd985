/* Calls a function through generated x86-64 code without a frame pointer, as CPython 3.12 does. */
#include "target_program.h"

#include <sys/mman.h>

// NOLINTNEXTLINE(bugprone-reserved-identifier): the unwinder recognizes this name
NO_IPA void _PyEval_EvalFrameDefault(void)
{
    use_cpu_ms(100);
}

static void call_through_trampoline(void)
{
    /* sub $8, %rsp; call *%rdi; add $8, %rsp; ret */
    static const char instructions[] = "\x48\x83\xec\x08\xff\xd7\x48\x83\xc4\x08\xc3";
    char *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert(page != MAP_FAILED);
    void *code = page + 64;
    memcpy(code, instructions, sizeof instructions);
    ((void (*)(void (*)(void)))code)(_PyEval_EvalFrameDefault);
    NO_TAIL_CALL();
}

DEFINE_MAIN(SCENARIO(call_through_trampoline))
