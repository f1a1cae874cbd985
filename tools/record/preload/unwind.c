/*
 * The CFI row of nearly every frame says that the CFA is sp or fp plus a constant, and that fp and
 * the return address are saved near the CFA. Such a row fits in one word, a compact rule, which is
 * cached by pc.
 *
 * A compact rule restores only pc, sp and fp. If a later frame needs another register, the whole
 * stack is unwound again with the full CFI. Code without CFI is assumed to have a frame pointer.
 */
#include "tools/record/preload/unwind.h"

enum {
    WORD_SIZE = sizeof(uint64_t),
    RULE_CACHE_BITS = 15,
    /* These bytes below sp still contain the values that an epilogue has popped. */
    RED_ZONE_SIZE = 128,
    /* The loader's entry point runs within this many bytes below __libc_stack_end. */
    MAX_ROOT_SP_DISTANCE = 64,
};

/* Strips the pointer authentication code that arm64 keeps in the high bits of return addresses. */
#if defined(__aarch64__)
#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1)
#else
#define ADDRESS_MASK UINT64_MAX
#endif

/* The two kinds that apply_compact_rule handles must come first. */
enum compact_rule_kind {
    RULE_CFA_FROM_SP, /* the CFA is sp plus `cfa_offset` */
    RULE_CFA_FROM_FP, /* the CFA is fp plus `cfa_offset` */
    RULE_ROOT,        /* the outermost frame, which has no caller */
    RULE_NO_CFI,      /* code without CFI */
    RULE_FULL_CFI,    /* the CFI row does not fit in a compact rule */
    RULE_NOT_CODE,    /* the address is not in executable code */
};

union compact_rule {
    struct {
        uint32_t kind : 3; /* compact_rule_kind */
        uint32_t is_profiler : 1;
        uint32_t cfa_offset : 28;
        int16_t ra_offset, fp_offset; /* where they are saved, from the CFA; 0 if fp is not */
    };
    uint64_t word;
};

/*
 * A direct-mapped cache without locks. `check_word` is the key XOR `rule_word`, so an entry that is
 * torn by two racing writers matches no key.
 */
static struct rule_cache_entry {
    _Atomic uint64_t check_word, rule_word;
} rule_cache[1 << RULE_CACHE_BITS];

/* The result of unwinding one frame. */
enum step_result {
    UNWIND_STEPPED,
    UNWIND_REACHED_ROOT,
    UNWIND_FAILED,
    UNWIND_NEEDS_REGISTERS, /* retry the walk with `use_full_cfi` */
};

struct frame {
    uint64_t pc, sp, fp;
    bool is_exact; /* `pc` is the instruction itself, not a return address */
};

struct walk_state {
    struct stz_workspace *workspace;
    bool use_full_cfi;                        /* apply no compact rules */
    const struct stz_eh_registers *registers; /* of the current frame; NULL after a compact rule */
    bool has_used_heuristic;                  /* a frame had no CFI, so later pcs may be wrong */
    /* A word can be read safely at any of the `readable_count` addresses from `readable_start`. */
    uint64_t readable_start, readable_count;
    const struct stz_loaded_module *module; /* of the last frame that was looked up */
};

/* If `address` is aligned and readable, makes its page the readable range and returns true. */
static bool probe_page(struct walk_state *walk, uint64_t address)
{
    uint64_t word;
    if (address % WORD_SIZE || !stz_memory_try_read(address, &word, sizeof word))
        return false;
    walk->readable_start = address - address % STZ_MIN_PAGE_SIZE;
    walk->readable_count = STZ_MIN_PAGE_SIZE - WORD_SIZE + 1;
    return true;
}

/*
 * If `sp` is in the thread's own stack, makes all of that stack above the red zone's start the
 * readable range. On any other stack, each page is probed before it is read.
 */
static void set_readable_stack_range(struct walk_state *walk, uint64_t sp)
{
    if (sp >= stz_current_thread.stack_low + RED_ZONE_SIZE &&
        sp + WORD_SIZE <= stz_current_thread.stack_high) {
        walk->readable_start = sp - RED_ZONE_SIZE;
        walk->readable_count = stz_current_thread.stack_high - WORD_SIZE + 1 - walk->readable_start;
    }
}

static inline bool read_stack_word(void *context, uint64_t address, uint64_t *word)
{
    struct walk_state *walk = context;
    if (address - walk->readable_start >= walk->readable_count && !probe_page(walk, address))
        return false;
    memcpy(word, stz_pointer_from_address(address), sizeof *word);
    return true;
}

bool stz_address_follows_call(uint64_t address)
{
#if defined(__aarch64__)
    uint32_t code;
    return stz_memory_try_read(address - sizeof code, &code, sizeof code) &&
           (code >> 26 == 0x25 /* bl */ || (code & 0xfefff000) == 0xd63f0000 /* blr, blraa */);
#else
    enum {
        DIRECT_CALL_OPCODE = 0xe8,
        DIRECT_CALL_SIZE = 5,
        INDIRECT_OPCODE = 0xff,
        MODRM_REG_MASK = 0x38,
        MODRM_REG_CALL = 0x10
    };
    uint8_t code[7]; /* the longest call instruction, without prefixes */
    if (!stz_memory_try_read(address - sizeof code, code, sizeof code))
        return false;
    for (size_t i = 0; i + 1 < sizeof code; i++)
        if (code[i] == INDIRECT_OPCODE && (code[i + 1] & MODRM_REG_MASK) == MODRM_REG_CALL)
            return true;
    return code[sizeof code - DIRECT_CALL_SIZE] == DIRECT_CALL_OPCODE;
#endif
}

/* Returns whether `rule` loads from 1 to INT16_MAX bytes below the CFA. */
static bool is_saved_near_cfa(struct stz_eh_rule rule)
{
    return rule.kind == STZ_EH_AT_OFFSET && -rule.operand - 1 < INT16_MAX;
}

static union compact_rule compact_cfi_row(const struct stz_eh_frame *cfi)
{
    struct stz_eh_rule cfa = cfi->row.cfa, ra = cfi->row.registers[STZ_EH_RA];
    struct stz_eh_rule fp = cfi->row.registers[STZ_EH_FP];
    if (ra.kind == STZ_EH_UNDEFINED)
        return (union compact_rule){{RULE_ROOT}};
    union compact_rule rule = {
        {cfa.base_register == STZ_EH_SP ? RULE_CFA_FROM_SP : RULE_CFA_FROM_FP,
         .cfa_offset = cfa.operand & 0xfffffff, (int16_t)ra.operand, (int16_t)fp.operand}};
    bool is_representable = cfa.kind == STZ_EH_IS_REGISTER &&
                            (cfa.base_register == STZ_EH_SP || cfa.base_register == STZ_EH_FP) &&
                            rule.cfa_offset == cfa.operand && is_saved_near_cfa(ra) &&
                            (fp.kind == STZ_EH_SAME || is_saved_near_cfa(fp)) &&
                            cfi->row.registers[STZ_EH_SP].kind == STZ_EH_SAME &&
                            !cfi->is_signal_frame;
    return is_representable ? rule : (union compact_rule){{RULE_FULL_CFI}};
}

static inline union compact_rule find_compact_rule(const struct stz_loaded_module *module,
                                                   uint64_t address, struct stz_eh_frame *cfi)
{
    uint64_t key = (address ^ module->fingerprint) * STZ_GOLDEN_RATIO;
    struct rule_cache_entry *entry = &rule_cache[key >> (64 - RULE_CACHE_BITS)];
    union compact_rule rule = {.word =
                                   atomic_load_explicit(&entry->rule_word, memory_order_relaxed)};
    if ((atomic_load_explicit(&entry->check_word, memory_order_relaxed) ^ rule.word) == key)
        return rule;
    rule = stz_eh_frame_find_row(module->cfi, address, cfi) ? compact_cfi_row(cfi)
                                                            : (union compact_rule){{RULE_NO_CFI}};
    atomic_store_explicit(&entry->rule_word, rule.word, memory_order_relaxed);
    atomic_store_explicit(&entry->check_word, key ^ rule.word, memory_order_relaxed);
    return rule;
}

/* Replaces `frame` with its caller. */
static inline enum step_result apply_compact_rule(struct walk_state *walk, union compact_rule rule,
                                                  struct frame *frame)
{
    uint64_t cfa = (rule.kind == RULE_CFA_FROM_SP ? frame->sp : frame->fp) + rule.cfa_offset;
    if (cfa <= frame->sp || !read_stack_word(walk, cfa + (uint64_t)rule.ra_offset, &frame->pc) ||
        (rule.fp_offset && !read_stack_word(walk, cfa + (uint64_t)rule.fp_offset, &frame->fp)))
        return UNWIND_FAILED;
    frame->sp = cfa;
    frame->is_exact = false;
    walk->registers = NULL;
    return UNWIND_STEPPED;
}

/* Replaces `frame` with its caller, and restores every register that the CFI describes. */
static enum step_result apply_full_cfi(struct walk_state *walk,
                                       const struct stz_loaded_module *module, struct frame *frame)
{
    struct stz_workspace *workspace = walk->workspace;
    struct stz_eh_registers *registers = &workspace->frame_registers;
    if (!walk->registers) {
        registers->valid_mask = UINT32_C(1) << STZ_EH_SP | UINT32_C(1) << STZ_EH_FP;
        registers->values[STZ_EH_SP] = frame->sp;
        registers->values[STZ_EH_FP] = frame->fp;
        walk->registers = registers;
    }
    if (!stz_eh_frame_find_row(module->cfi, frame->pc - !frame->is_exact, &workspace->cfi) ||
        !stz_eh_frame_apply_row(module->cfi, &workspace->cfi.row, walk->registers,
                                (struct stz_eh_memory_reader){read_stack_word, walk},
                                &workspace->caller_registers))
        return walk->use_full_cfi ? UNWIND_FAILED : UNWIND_NEEDS_REGISTERS;
    *registers = workspace->caller_registers;
    walk->registers = registers;
    struct frame caller = {
        .pc = registers->values[STZ_EH_RA],
        .sp = registers->values[STZ_EH_SP],
        .fp = registers->values[STZ_EH_FP],
        .is_exact = workspace->cfi.is_signal_frame,
    };
    if (caller.is_exact)
        set_readable_stack_range(walk, caller.sp);
    else if (caller.sp == frame->sp && caller.pc == frame->pc)
        return UNWIND_FAILED;
    *frame = caller;
    return UNWIND_STEPPED;
}

/*
 * Handles an interrupted PLT entry or startup code, which has no frame and has pushed at most one
 * word. Replaces `frame` with its caller if a plausible return address is found.
 */
static bool unwind_frameless_leaf(struct walk_state *walk, struct frame *frame)
{
#if defined(__x86_64__)
    for (uint64_t word, word_address = frame->sp;
         word_address <= frame->sp + WORD_SIZE && word_address != frame->fp;
         word_address += WORD_SIZE) {
        struct stz_loaded_module module_buffer;
        if (read_stack_word(walk, word_address, &word) &&
            stz_modules_find_by_address(word, false, walk->workspace, &module_buffer) &&
            stz_address_follows_call(word)) {
            *frame = (struct frame){word, word_address + WORD_SIZE, frame->fp};
            walk->registers = NULL;
            return true;
        }
    }
#else
    uint64_t link_register =
        walk->registers ? walk->registers->values[STZ_EH_RA] & ADDRESS_MASK : 0;
    struct stz_loaded_module module_buffer;
    const struct stz_loaded_module *caller =
        stz_modules_find_by_address(link_register, false, walk->workspace, &module_buffer);
    if (caller && stz_eh_frame_find_row(caller->cfi, link_register - 1, &walk->workspace->cfi)) {
        *frame = (struct frame){link_register, frame->sp, frame->fp};
        return true;
    }
#endif
    return false;
}

static const struct stz_loaded_module *find_module(struct walk_state *walk, uint64_t address)
{
    if (!walk->module || !stz_loaded_module_contains_address(walk->module, address))
        walk->module = stz_modules_find_by_address(
            address, !walk->has_used_heuristic, walk->workspace, &walk->workspace->dynamic_module);
    return walk->module;
}

/* With `-X perf`, CPython calls through generated code that only reserves one word of stack. */
static bool unwind_python_trampoline(struct walk_state *walk, struct frame *frame)
{
#if defined(__x86_64__)
    static const uint8_t epilogue[] = {0x48, 0x83, 0xc4, 0x08, 0xc3}; /* add $8, %rsp; ret */
    uint8_t code[sizeof epilogue];
    uint64_t return_address;
    /* Reading code is slow, so first check that the caller would be native code. */
    if (read_stack_word(walk, frame->sp + WORD_SIZE, &return_address) &&
        find_module(walk, return_address) && stz_memory_try_read(frame->pc, code, sizeof code) &&
        memcmp(code, epilogue, sizeof code) == 0) {
        *frame = (struct frame){return_address, frame->sp + 2 * (uint64_t)WORD_SIZE, frame->fp};
        walk->registers = NULL;
        return true;
    }
#else
    (void)walk, (void)frame;
#endif
    return false;
}

/* Tries the frameless heuristic for an interrupted frame, and then the frame pointer chain. */
static enum step_result unwind_without_cfi(struct walk_state *walk, bool is_in_module,
                                           struct frame *frame)
{
    if ((uintptr_t)__libc_stack_end - frame->sp < MAX_ROOT_SP_DISTANCE)
        return UNWIND_REACHED_ROOT;
    /* Go ends a goroutine's stack with a zero fp, and a return address that no call has pushed. */
    if (is_in_module && !frame->is_exact && !frame->fp && !stz_address_follows_call(frame->pc))
        return UNWIND_REACHED_ROOT;
    walk->has_used_heuristic = true;
    if (!is_in_module && unwind_python_trampoline(walk, frame))
        return UNWIND_STEPPED;
    if (is_in_module && frame->is_exact && unwind_frameless_leaf(walk, frame))
        return UNWIND_STEPPED;
    return apply_compact_rule(walk,
                              (union compact_rule){{RULE_CFA_FROM_FP, .cfa_offset = 2 * WORD_SIZE,
                                                    -WORD_SIZE, -2 * WORD_SIZE}},
                              frame);
}

/*
 * Returns the rule for `address` after a misprediction. Updates `prediction` only for a startup
 * module, because a dynamic module may be replaced at any time.
 */
static __attribute__((noinline)) union compact_rule
look_up_rule(struct walk_state *walk, uint64_t address, bool is_exact,
             struct stz_predicted_frame *prediction)
{
    const struct stz_loaded_module *module = find_module(walk, address);
    if (!module)
        return (union compact_rule){
            {is_exact || stz_address_follows_call(address + 1) ? RULE_NO_CFI : RULE_NOT_CODE}};
    union compact_rule rule = find_compact_rule(module, address, &walk->workspace->cfi);
    rule.is_profiler = module->is_profiler;
    if (module != &walk->workspace->dynamic_module)
        *prediction = (struct stz_predicted_frame){address, rule.word};
    return rule;
}

static __attribute__((noinline)) enum step_result
unwind_frame_slow_path(struct walk_state *walk, enum compact_rule_kind kind, struct frame *frame)
{
    if (kind == RULE_ROOT)
        return UNWIND_REACHED_ROOT;
    const struct stz_loaded_module *module = find_module(walk, frame->pc - !frame->is_exact);
    return kind == RULE_NO_CFI || !module ? unwind_without_cfi(walk, module != NULL, frame)
                                          : apply_full_cfi(walk, module, frame);
}

static struct stz_predicted_frame *get_prediction_row(struct stz_workspace *workspace,
                                                      struct frame leaf)
{
    if (workspace->prediction_image_number &&
        workspace->prediction_image_number != stz_current_image.number)
        memset(workspace->predictions, 0, sizeof workspace->predictions);
    workspace->prediction_image_number = stz_current_image.number;
    return workspace
        ->predictions[(leaf.pc ^ leaf.sp) * STZ_GOLDEN_RATIO >> (64 - STZ_PREDICTION_ROW_BITS)];
}

/*
 * Unwinds from `frame` into `sample`. Returns false, and leaves `sample` unchanged, if a frame
 * needs a register that a compact rule did not restore.
 */
static inline __attribute__((always_inline)) bool walk_stack(struct frame frame,
                                                             struct stz_workspace *workspace,
                                                             bool use_full_cfi,
                                                             struct stz_sample *sample)
{
    struct walk_state walk = {workspace, use_full_cfi,
                              frame.is_exact ? &workspace->leaf_registers : NULL};
    frame.pc &= ADDRESS_MASK;
    set_readable_stack_range(&walk, frame.sp);
    struct stz_predicted_frame *predictions = get_prediction_row(workspace, frame);
    enum step_result result = UNWIND_STEPPED;
    size_t depth = 0;
    bool has_exact_pc = false;
    for (size_t step_count = 0; result == UNWIND_STEPPED && step_count < STZ_MAX_RECORDED_DEPTH;
         step_count++) {
        uint64_t address = frame.pc - !frame.is_exact;
        struct stz_predicted_frame *prediction =
            &predictions[STZ_MIN(step_count, STZ_PREDICTIONS_PER_ROW - 1)];
        union compact_rule rule = {.word = prediction->rule};
        if (__builtin_expect(prediction->address != address || !address, 0))
            rule = look_up_rule(&walk, address, frame.is_exact, prediction);
        if (rule.kind == RULE_NOT_CODE) { /* it may be program data, which must not be sent */
            result = frame.pc || walk.has_used_heuristic ? UNWIND_FAILED : UNWIND_REACHED_ROOT;
            break;
        }
        if (__builtin_expect(!rule.is_profiler, 1)) {
            workspace->pcs[depth] = frame.pc;
            workspace->pc_kinds[depth++] = frame.is_exact ? STZ_PC_EXACT : STZ_PC_RETURN;
            has_exact_pc |= frame.is_exact;
        }
        if (rule.kind <= RULE_CFA_FROM_FP && !use_full_cfi) {
            result = apply_compact_rule(&walk, rule, &frame);
        } else {
            struct frame frame_copy = frame; /* so that `frame` can stay in registers */
            result = unwind_frame_slow_path(&walk, rule.kind, &frame_copy);
            frame = frame_copy;
        }
        frame.pc &= ADDRESS_MASK;
    }
    if (result == UNWIND_NEEDS_REGISTERS)
        return false;
    sample->pcs = workspace->pcs;
    sample->depth = depth;
    /* An allocation without pc kinds consists of return addresses only. */
    if (has_exact_pc || !(sample->context.flags & STZ_SAMPLE_ALLOCATION))
        sample->pc_kinds = workspace->pc_kinds;
    sample->context.flags |=
        STZ_SAMPLE_UNWOUND | (result == UNWIND_REACHED_ROOT ? 0 : STZ_SAMPLE_TRUNCATED);
    return true;
}

void stz_unwind_stack_from_registers(uint64_t pc, struct stz_workspace *workspace,
                                     struct stz_sample *sample)
{
    struct frame leaf = {
        .pc = pc,
        .sp = workspace->leaf_registers.values[STZ_EH_SP],
        .fp = workspace->leaf_registers.values[STZ_EH_FP],
        .is_exact = true,
    };
    if (!walk_stack(leaf, workspace, false, sample))
        walk_stack(leaf, workspace, true, sample);
}

bool stz_unwind_stack_from_caller(uint64_t pc, uint64_t sp, uint64_t fp,
                                  struct stz_workspace *workspace, struct stz_sample *sample)
{
    return walk_stack((struct frame){pc, sp, fp}, workspace, false, sample);
}
