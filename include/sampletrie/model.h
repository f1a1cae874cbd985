/*
 * The data model of a capture: samples, frees, and the metadata tables that describe them. The
 * writer accepts these structs and the reader returns them.
 *
 * Conventions
 *
 * - Zero is a valid default for every field.
 * - A string is any bytes up to a NUL. The writer copies strings and treats NULL as "". The reader
 *   never returns NULL for one.
 * - Address ranges are half open.
 * - Times are nanoseconds on the source's clock, from 0 to STZ_MAX_TIME.
 *
 * Terms
 *
 * - pc: a program counter value. A stack is a list of pcs, from the leaf (the innermost frame) to
 *   the root (the outermost).
 * - function, code: a function is a source-level entity, and a code is one body of machine code. A
 *   function can have several codes (unoptimized, optimized, recompiled), a code can contain other
 *   functions inlined, and a stub is a code without a function.
 * - frameless range: instructions that run while their code has no stack frame, as in a prologue or
 *   a small leaf function. A frame pointer walk that starts there skips the leaf's caller.
 * - caller recovery (the "fixup"): the analysis step that inserts that skipped caller. It takes the
 *   return address from the sample's stack words, link register or pc marker.
 * - stack words: the first few machine words of the thread's stack, from the stack pointer upwards,
 *   copied when the sample is taken.
 * - pc marker: the word just below the frame pointer. Some VMs store there an address inside the
 *   code that owns the frame. If it lies outside the leaf's code, the leaf has not set up its frame
 *   and the marker identifies the caller.
 * - exit frame: the Dart VM's term for the frame at which a thread left managed code to run the
 *   garbage collector, the runtime or a native function. The stack of such a sample starts there,
 *   not at the interrupted instruction. The analysis adds the sample's VM tag as a synthetic leaf,
 *   the exit node, to show what the thread was doing.
 */
#ifndef SAMPLETRIE_MODEL_H
#define SAMPLETRIE_MODEL_H

#include <sampletrie/base.h>
#include <sampletrie/limits.h>

/* Identifies a row of a metadata table. Ids start at 1; 0 means none or unknown. */
typedef uint32_t stz_id;

/* ---- Sources, processes, names and values ---- */

enum stz_source_flag {
    /* Stacks include the VM's native frames, so the analysis adds no exit nodes. */
    STZ_SOURCE_VM_MODE = 1 << 0,
};

/* A profiler run: one execution of one profiler. */
struct stz_source {
    const char *name; /* of the profiler, such as "perf" */
    /* Identifies a clock instance, not a clock type. Captures with equal ones share a timeline. */
    const char *clock;
    int64_t wall_origin; /* wall clock offset: time + wall_origin is Unix time; 0 if unknown */
    int64_t period;      /* nominal sampling interval, in `period_unit` */
    const char *period_type, *period_unit; /* such as "cpu" and "nanoseconds" */
    uint32_t flags;                        /* stz_source_flag bits */
};

enum stz_note_kind {
    STZ_NOTE_COMMENT,       /* `text` is a comment */
    STZ_NOTE_WARNING,       /* `text` is a warning about the accuracy of the data */
    STZ_NOTE_DEFAULT_VALUE, /* `text` names the default value type; the first such note applies */
    STZ_NOTE_LOST_SAMPLES,  /* `count` more samples were lost before they reached the writer */
    STZ_NOTE_LOST_FREES,    /* `count` more frees were lost before they reached the writer */
    STZ_NOTE_THROTTLED,     /* sampling was throttled `count` more times */
    STZ_NOTE_DAMAGED_INPUT, /* the imported file was damaged at byte `count`; `text` says how */
    STZ_NOTE_DURATION,      /* the samples without times were taken over `count` nanoseconds */
};

/*
 * An annotation of a source by its producer. The reader reports an STZ_NOTE_DAMAGED_INPUT note
 * whose `source` is 0 as damage; see stz_reader_damage.
 */
struct stz_note {
    stz_id source;
    uint32_t kind; /* stz_note_kind, which defines `count` and `text` */
    uint64_t count;
    const char *text;
};

enum stz_architecture {
    STZ_ARCH_UNKNOWN,
    STZ_ARCH_X86_64,
    STZ_ARCH_IA32,
    STZ_ARCH_ARM,
    STZ_ARCH_ARM64,
};

/*
 * An importer assigns a synthetic address to a frame for which its input has only a name. Reports
 * never show synthetic addresses.
 */
enum stz_process_flag {
    STZ_PROCESS_MADE_UP_ADDRESSES = 1 << 0, /* all addresses of the process are synthetic */
    STZ_PROCESS_SOME_MADE_UP = 1 << 1,      /* those in the range below are synthetic */
};

/* The synthetic address range of a process with STZ_PROCESS_SOME_MADE_UP. */
#define STZ_MADE_UP_START (UINT64_C(0x80) << 56)
#define STZ_MADE_UP_END (UINT64_C(0x90) << 56)

/* One address space. Each fork and exec starts a new one, which inherits no loads or names. */
struct stz_process {
    stz_id source;
    uint32_t pid;
    uint32_t architecture; /* stz_architecture */
    uint32_t word_size;    /* in bytes */
    uint32_t flags;        /* stz_process_flag bits */
};

/* Returns whether `address` is a synthetic address in `process`. */
static inline bool stz_is_made_up(const struct stz_process *process, uint64_t address)
{
    bool in_range = address >= STZ_MADE_UP_START && address < STZ_MADE_UP_END;
    return (process->flags & STZ_PROCESS_MADE_UP_ADDRESSES) ||
           (in_range && (process->flags & STZ_PROCESS_SOME_MADE_UP));
}

enum stz_name_kind {
    /* Scoped to stz_name.process. These can change over time. */
    STZ_NAME_PROCESS,
    STZ_NAME_THREAD,
    STZ_NAME_ISOLATE,
    /* Scoped to stz_name.source. With source 0, the fallback for sources that have no such name. */
    STZ_NAME_TASK,
    STZ_NAME_VM_TAG,
    STZ_NAME_USER_TAG,
    STZ_NAME_CLASS,
};

/* The category of a VM tag. Every class except STZ_TAG_PLAIN produces exit nodes. */
enum stz_tag_class {
    STZ_TAG_PLAIN,         /* managed code, the VM itself, the embedder, or idle */
    STZ_TAG_EXIT,          /* work outside managed code, such as garbage collection */
    STZ_TAG_RUNTIME_ENTRY, /* a call to the runtime function that the tag names */
    STZ_TAG_NATIVE_ENTRY,  /* a call to the native function that the tag names */
};

/*
 * The name of a process, or of a number in stz_context such as a thread id. Of several rows for one
 * number, the latest that has taken effect applies.
 */
struct stz_name {
    uint32_t kind;          /* stz_name_kind */
    stz_id source, process; /* the scope; `kind` selects which one is used */
    uint32_t tag_class;     /* stz_tag_class; for STZ_NAME_VM_TAG only */
    uint64_t number;        /* the value that is named; 0 for STZ_NAME_PROCESS */
    const char *text;       /* the name */
    int64_t time; /* when a process, thread or isolate name takes effect; 0 is from the start */
};

/* A measured quantity, such as "cpu" in "nanoseconds". */
struct stz_value_type {
    const char *name, *unit;
    uint32_t decimals; /* fixed-point decimal places: with 1, an amount of 15 means 1.5 */
};

/* A key-value pair. A label set is a linked list, identified by the id of its first label. */
struct stz_label {
    const char *key, *text; /* `text` is the value, unless it is empty */
    int64_t number;         /* the value if `text` is empty */
    const char *unit;       /* of `number` */
    stz_id next;            /* the next label of the set, or 0 */
};

/* ---- Symbols and mappings ---- */

/* A binary: an executable, a shared library or a kernel. */
struct stz_module {
    const char *path;
    const char *build_id; /* lowercase hexadecimal */
    uint32_t variant;     /* distinguishes files that have the same path and no build id */
};

/* How far a module is symbolized: not at all, with symbol names, or with source lines too. */
enum stz_naming_level { STZ_NAMED_NOTHING, STZ_NAMED_SYMBOLS, STZ_NAMED_LINES };

/*
 * A `reason` starts with this if the symbols are from a file that no build id confirmed. "; "
 * separates it from any further reason.
 */
#define STZ_UNVERIFIED_PREFIX "unverified file"

/* The symbolization status of a module. The last row for a module applies. */
struct stz_naming {
    stz_id module;
    uint32_t level;     /* stz_naming_level */
    const char *reason; /* why a higher level was not reached */
};

enum stz_function_flag {
    STZ_FUNCTION_INVISIBLE = 1 << 0, /* omitted from function stacks unless the query requests it */
};

/* A source-level function. Rows that are equal in every field denote the same function. */
struct stz_function {
    const char *name;
    const char *raw_name;  /* the linker's or VM's name, if it differs from `name` */
    const char *file;      /* the source file */
    uint32_t line, column; /* of the definition */
    stz_id module;         /* set only if `file` is unknown, to distinguish duplicate names */
    uint32_t flags;        /* stz_function_flag bits */
};

enum stz_code_kind { STZ_CODE_NATIVE, STZ_CODE_MANAGED, STZ_CODE_STUB };

enum stz_code_flag {
    STZ_CODE_OPTIMIZED = 1 << 0,
    /* Its frames store a pc marker, so a marker outside this code identifies a skipped caller. */
    STZ_CODE_KEEPS_PC_MARKER = 1 << 1,
    /* Ambiguous: other code may have occupied its addresses when a sample was taken. */
    STZ_CODE_GUESSED = 1 << 2,
};

/*
 * A contiguous body of machine code: either a symbol of a module, or generated code that a stz_load
 * maps to an address. Generated native code with neither name nor function is an anonymous range,
 * and adjacent anonymous ranges are merged.
 */
struct stz_code {
    const char *name;     /* defaults to the function's name, prefixed with * if optimized */
    const char *raw_name; /* defaults to the function's raw name */
    stz_id function;      /* compiled from; with 0, function stacks show the code itself */
    stz_id module;        /* 0 for generated code */
    uint64_t offset;      /* in the module's file */
    uint64_t size;        /* in bytes */
    uint32_t kind;        /* stz_code_kind */
    uint32_t flags;       /* stz_code_flag bits */
};

enum stz_load_kind {
    STZ_LOAD_MODULE,    /* maps part of the file of `module` */
    STZ_LOAD_CODE,      /* maps the generated `code` */
    STZ_UNLOAD_MODULE,  /* unmaps the modules in the range */
    STZ_UNLOAD_CODE,    /* unmaps the generated code in the range */
    STZ_LOAD_CODE_HEAP, /* an address in the range that no code covers is garbage-collected code */
};

/*
 * A mapping event: from `time` on, it replaces the earlier contents of an address range. Generated
 * code takes precedence over a module that is mapped at the same address.
 */
struct stz_load {
    uint32_t kind; /* stz_load_kind */
    stz_id process;
    stz_id module, code;    /* both are set for generated code that is reported under a module */
    int64_t time;           /* 0 is from the start */
    uint64_t address, size; /* the address range */
    uint64_t offset;        /* of `address` in the module's file or in the code */
};

/* A source position in a function. The `caller` links form an inline stack. */
struct stz_position {
    stz_id caller; /* the position of the call site at which `function` is inlined, or 0 */
    stz_id function;
    const char *file; /* if it differs from the function's file */
    uint32_t line, column;
    int32_t token_position; /* the runtime's own encoding of the position; negative is a sentinel */
    const char *token;      /* the source text at the position, or the sentinel's name */
};

/* An inline range: the inline stack for a byte range of a code. On overlap, the last row wins. */
struct stz_interval {
    stz_id code;
    stz_id position;       /* the innermost position of the inline stack */
    uint64_t offset, size; /* in bytes, from the start of the code */
};

/* The value of stz_frameless.return_address when the return address is in the link register. */
#define STZ_IN_LINK_REGISTER (-1)

/* A frameless range, and where the return address is while it runs. */
struct stz_frameless {
    stz_id code, module;    /* `module` is used if `code` is 0 */
    uint64_t offset, size;  /* in bytes, from the start of the code or of the module's file */
    int32_t return_address; /* an index into stz_sample.stack_words, or STZ_IN_LINK_REGISTER */
};

/* ---- Samples and frees ---- */

enum stz_sample_flag {
    STZ_SAMPLE_EXIT_FRAME = 1 << 0, /* the stack starts at an exit frame */
    STZ_SAMPLE_TRUNCATED = 1 << 1,  /* frames are missing at the root end of the stack */
    STZ_SAMPLE_ALLOCATION = 1 << 2, /* the sample records an allocation */
    STZ_SAMPLE_UNWOUND = 1 << 3,    /* no caller was skipped, so caller recovery does not apply */
    STZ_SAMPLE_NO_TIME = 1 << 4,    /* stz_sample.time is not set */
    STZ_SAMPLE_HAS_CPU = 1 << 5,    /* stz_sample.cpu is set */
};

enum stz_pc_kind {
    STZ_PC_RETURN, /* a return address, which is symbolized at pc - 1 */
    STZ_PC_EXACT,  /* the address of the instruction itself */
};

/* A sample's amount of one value type. */
struct stz_value {
    stz_id type;    /* a stz_value_type */
    int64_t amount; /* in the type's unit, scaled by its `decimals` */
};

/* The properties that many samples share: process, thread, tags and labels. */
struct stz_context {
    stz_id process;
    uint32_t pid;   /* the writer replaces it with the pid of `process`, unless that is 0 */
    uint32_t flags; /* stz_sample_flag bits */
    stz_id labels;  /* the first label of the set, or 0 */
    /* The producer's own identifiers, which stz_name rows can name. */
    uint64_t thread, isolate, task, vm_tag, user_tag;
    uint64_t class_id; /* of the allocated object; valid with STZ_SAMPLE_ALLOCATION */
    int64_t named_at;  /* name lookup time for stz_reader_find_name; set by the reader only */
};

struct stz_sample {
    struct stz_context context;
    int64_t time; /* valid without STZ_SAMPLE_NO_TIME */
    uint32_t cpu; /* valid with STZ_SAMPLE_HAS_CPU */

    const uint64_t *pcs; /* `depth` addresses, leaf first */
    /*
     * A stz_pc_kind for each pc. The reader always sets it. NULL means that the leaf is exact and
     * the others are return addresses; with STZ_SAMPLE_EXIT_FRAME or STZ_SAMPLE_ALLOCATION, that
     * all are return addresses.
     */
    const uint8_t *pc_kinds;
    size_t depth;

    /* The inputs of caller recovery; see the terms at the top of this file. */
    const uint64_t *stack_words;
    size_t stack_word_count;
    uint64_t pc_marker, link_register;

    /*
     * A native heap allocation. The serial number is unique in the process and matches the
     * allocation with its stz_free. It is 0 if frees are not tracked.
     */
    uint64_t allocation_address, allocation_size, allocation_serial;

    /*
     * At most one value of each type. The reader returns them in the order in which the types were
     * added. A sample without a value of the type named "samples" has an implicit amount of 1.
     */
    const struct stz_value *values;
    size_t value_count;
};

/* The deallocation of a sampled native heap allocation. */
struct stz_free {
    stz_id process;
    int64_t time;
    uint64_t serial; /* the `allocation_serial` of the allocation's sample */
};

/* An address that occurs in at least one sampled stack. */
struct stz_frame {
    uint64_t pc;
    stz_id process;
    uint32_t kind; /* stz_pc_kind */
};

#endif
