/*
 * A fake Dart VM. Its samples pass through a sample buffer, a writer and a file to a profile.
 *
 * Stack notation, leaf first: `[Stub] S > inner "a" in *outer "b" > main`. `in` marks inlining, *
 * optimized code, ~ an invisible function, and quotes the source token at the position.
 *
 * Walk notation, root first. After a `|`, a node lists expected values: n node ticks, i and x
 * inclusive and exclusive ticks, s sibling count, b and e inclusive and exclusive bytes, and the
 * token in quotes, or - for none.
 */
#ifndef STZ_TESTS_CORE_FAKE_VM_H
#define STZ_TESTS_CORE_FAKE_VM_H

#include "tests/support/unit.h"

enum { VM_CODE_SIZE = 0x100, VM_CALL_END = 0x10, VM_MAX_DEPTH = 32, VM_MAX_CODES = 64 };

/* VM tags. vm_create names all but TAG_ENTRY, which a test names itself. */
enum { TAG_VM = 1, TAG_DART, TAG_IDLE, TAG_GC, TAG_ALLOCATE_OBJECT, TAG_ENTRY };
enum { TASK_MUTATOR = 1, TASK_COMPILER };
enum { USER_TAG_DEFAULT = 0x4096 };
enum trie_kind {
    INCLUSIVE_FUNCTION,
    INCLUSIVE_CODE,
    EXCLUSIVE_FUNCTION,
    EXCLUSIVE_CODE
}; /* the VM's four tries */

struct vm_options {
    uint32_t architecture, source_flags;
    enum stz_buffer_kind buffer;
};

struct vm_code {
    const char *frame; /* in the stack notation */
    stz_id id;
    uint64_t address;
};

struct vm {
    struct stz_pool pool;
    struct stz_memory_sink file;
    struct stz_writer *writer;
    stz_id source, process;
    struct stz_buffer_options buffer_options;
    void *memory;
    struct stz_buffer *buffer;
    struct vm_code codes[VM_MAX_CODES];
    size_t code_count;
    int64_t now; /* each sample takes a nanosecond; the time origin is 0 */
    struct stz_reader *reader;
    struct stz_profile *profile;
};

/* Returns a VM with one process and an empty sample buffer. */
struct vm *vm_create(struct vm_options options);
/* Frees `vm`, with its reader and profile. */
void vm_destroy(struct vm *vm);
STZ_DEFINE_AUTO(vm)

/* Gives the value `number` of the context field `kind` the name `text`. */
void vm_add_name(struct vm *vm, enum stz_name_kind kind, uint64_t number, const char *text,
                 enum stz_tag_class tag_class);
/* Discards the samples in the buffer of `vm`. */
void vm_clear_buffer(struct vm *vm);

/* Adds `code`, and loads it at the next free address. */
struct vm_code vm_install_code(struct vm *vm, struct stz_code code);
/* Adds a load record of `kind` at the current time. */
void vm_add_load(struct vm *vm, enum stz_load_kind kind, stz_id code, uint64_t address,
                 uint64_t size);
/* Returns the code for `frame`, installing it if new. Its call ends at offset VM_CALL_END. */
struct vm_code vm_compile_frame(struct vm *vm, const char *frame);
/* Assigns the functions and tokens of `frame` to `size` bytes of `code` at `offset`. */
void vm_add_inline_range(struct vm *vm, stz_id code, const char *frame, uint64_t offset,
                         uint64_t size);

/* Returns a CPU sample of `stack` on the mutator task, to modify and pass to vm_add_sample. */
struct stz_sample vm_make_sample(struct vm *vm, const char *stack);
/* Adds `sample` to the buffer at the current time, and advances the time. */
void vm_add_sample(struct vm *vm, struct stz_sample sample);
/* Adds `times` samples of `stack`. */
void vm_add_samples(struct vm *vm, const char *stack, size_t times);

/* Sets `vm->profile` for `query`; returns its sample count. The first call ends the capture. */
uint64_t vm_run_query(struct vm *vm, struct stz_query query);

/* Returns the options that create a trie of `kind`. */
struct stz_trie_options make_trie_options(enum trie_kind kind);
/* Asserts that following first children from the root gives exactly `walk`. */
void assert_walk_with(struct vm *vm, struct stz_trie_options options, const char *walk);
void assert_walk(struct vm *vm, enum trie_kind kind, const char *walk);
/* Asserts `walk` in the `exclusive` trie, and its reverse in the inclusive one. */
void assert_both_walks(struct vm *vm, enum trie_kind exclusive, const char *walk);

/* Asserts that the table has exactly `rows`, written as "name self total; ...". */
void assert_table(struct vm *vm, struct stz_table_options options, const char *rows);
#define BY(dimension, ...) ((struct stz_table_options){.by = STZ_BY_##dimension, __VA_ARGS__})
#define FILTER(value) ((struct stz_choice){(const char *const[]){value}, 1})

#endif
