/*
 * The memory layout of a sample buffer, and the protocol between its producers and its drain. Every
 * shared word is atomic and in host byte order.
 *
 *     | header | slots | overflow area | bitmap of traced classes |
 *
 * A position is a slot count that only increases; position p is in slot p % slot_count. A record is
 * always contiguous: one that starts near the last slot continues into the overflow area, which has
 * the size of the largest record.
 *
 * A producer reserves all slots of a record with one atomic operation on `head`, writes the record,
 * and stores its commit marker last. It holds no lock, so a producer that dies or stalls blocks no
 * other. In exchange, a stalled producer may later overwrite a newer record in the same slots. The
 * drain detects that by the record's checksum.
 */
#ifndef STZ_WRITER_BUFFER_BUFFER_LAYOUT_H
#define STZ_WRITER_BUFFER_BUFFER_LAYOUT_H

#include "util/error.h"

#include <sampletrie/buffer.h>
#include <stdatomic.h>

#define STZ_BUFFER_MAGIC UINT64_C(0x31667562207a7473) /* "stz buf1" */
#define STZ_SLOT_WORDS (STZ_SLOT_SIZE / sizeof(uint64_t))

enum {
    STZ_CACHE_LINE_WORDS = 8,
    STZ_PREFETCH_DISTANCE_SLOTS = 16,
    STZ_PREFETCH_LINE_COUNT = 4,
};

typedef _Atomic uint64_t stz_shared_word;
_Static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "sample buffers need lock-free 64-bit atomics");

enum stz_record_kind { STZ_RECORD_SAMPLE, STZ_RECORD_FREE, STZ_RECORD_KIND_COUNT };

/* The header. Each group of fields has its own cache line, to avoid false sharing. */
struct stz_buffer {
    /* Constant after initialization. */
    uint64_t magic;
    uint32_t kind, slot_count, max_depth, class_count;
    uint64_t constant_padding[5];

    /* Written by producers. */
    stz_shared_word head; /* the next position to reserve */
    /*
     * The records that producers have tried to add, by kind. It is incremented after `head`, so
     * every record that it counts is either before `head` or was dropped.
     */
    stz_shared_word submitted_counts[STZ_RECORD_KIND_COUNT];
    uint64_t producer_padding[5];

    /* Written by the drain, in an allocation buffer only. */
    stz_shared_word tail;                                    /* the first undrained position */
    stz_shared_word accounted_counts[STZ_RECORD_KIND_COUNT]; /* records written or reported lost */
    uint64_t drain_padding[5];

    stz_shared_word words[]; /* the slots, the overflow area and the class bitmap */
};

/*
 * The indices of a record's header words. They are followed by the nonzero fields, the pcs, the
 * bitmap of exact pcs if there is one, the stack words, and a type and an amount for each value.
 */
enum { STZ_WORD_COMMIT_MARKER, STZ_WORD_CHECKSUM, STZ_WORD_DESCRIPTOR, STZ_RECORD_HEADER_WORDS };

/* The header word that describes the contents of a record, and so determines its size. */
union stz_record_descriptor {
    struct {
        uint16_t field_mask; /* bit i is set if stz_record_field i is stored; otherwise it is 0 */
        uint16_t depth;
        uint8_t stack_word_count, value_count;
        uint8_t has_pc_kinds : 1;
        uint8_t has_pid : 1; /* the process is 0, and its field has the pid instead */
        uint8_t reserved : 6;
        uint8_t kind; /* stz_record_kind */
    };
    uint64_t word;
};

/*
 * The scalar fields, one word each. A free has only the first three. X_AND_Y has X in its low 32
 * bits and Y in its high 32 bits.
 */
enum stz_record_field {
    STZ_RECORD_TIME,
    STZ_RECORD_PROCESS_AND_FLAGS,
    STZ_RECORD_SERIAL,
    STZ_RECORD_LABELS_AND_CPU,
    STZ_RECORD_THREAD,
    STZ_RECORD_ISOLATE,
    STZ_RECORD_TASK,
    STZ_RECORD_VM_TAG,
    STZ_RECORD_USER_TAG,
    STZ_RECORD_CLASS,
    STZ_RECORD_PC_MARKER,
    STZ_RECORD_LINK_REGISTER,
    STZ_RECORD_ALLOCATION_ADDRESS,
    STZ_RECORD_ALLOCATION_SIZE,
    STZ_RECORD_FIELD_COUNT
};

/* Returns the number of words in a bitmap of `bit_count` bits. */
static inline size_t stz_bitmap_count_words(size_t bit_count)
{
    return (bit_count + 63) / 64;
}

/*
 * Returns the number of set bits in the 16-bit `mask`. __builtin_popcount would be a library call
 * on targets without the instruction.
 */
static inline size_t stz_record_count_fields(uint32_t mask)
{
    mask -= mask >> 1 & 0x5555;
    mask = (mask & 0x3333) + (mask >> 2 & 0x3333);
    mask = (mask + (mask >> 4)) & 0x0f0f;
    return (mask + (mask >> 8)) & 0xff;
}

/* Returns the size in words of a record with `descriptor`, including its header. */
static inline size_t stz_record_count_words(union stz_record_descriptor descriptor)
{
    return STZ_RECORD_HEADER_WORDS + stz_record_count_fields(descriptor.field_mask) +
           descriptor.depth +
           (descriptor.has_pc_kinds ? stz_bitmap_count_words(descriptor.depth) : 0) +
           descriptor.stack_word_count + 2 * (size_t)descriptor.value_count;
}

/* Returns the number of slots that a record with `descriptor` occupies. */
static inline size_t stz_record_count_slots(union stz_record_descriptor descriptor)
{
    return (stz_record_count_words(descriptor) + STZ_SLOT_WORDS - 1) / STZ_SLOT_WORDS;
}

/* Returns the size in words of the largest record in a buffer with `max_depth`. */
static inline size_t stz_record_count_max_words(uint32_t max_depth)
{
    return stz_record_count_words((union stz_record_descriptor){{
        .field_mask = (1 << STZ_RECORD_FIELD_COUNT) - 1,
        .depth = (uint16_t)max_depth,
        .stack_word_count = STZ_MAX_STACK_WORDS,
        .value_count = STZ_MAX_VALUE_TYPES,
        .has_pc_kinds = true,
    }});
}

/* Returns the size in words of `slot_count` slots plus the overflow area for `max_depth`. */
static inline size_t stz_buffer_count_record_words(uint32_t slot_count, uint32_t max_depth)
{
    return slot_count * STZ_SLOT_WORDS + stz_record_count_max_words(max_depth);
}

/*
 * Returns the first word of the record at `position` in `buffer`. `slot_count` is a parameter
 * because the drain does not trust the shared header.
 */
static inline stz_shared_word *stz_buffer_get_record(struct stz_buffer *buffer, uint32_t slot_count,
                                                     uint64_t position)
{
    /* Avoids the division if `slot_count` is a power of two. */
    uint64_t slot =
        slot_count & (slot_count - 1) ? position % slot_count : position & (slot_count - 1);
    stz_shared_word *record = buffer->words + slot * STZ_SLOT_WORDS;
    /* The slots of a large buffer are evicted from the cache before they are reused. */
    for (size_t line = 0;
         slot + 2 * STZ_PREFETCH_DISTANCE_SLOTS < slot_count && line < STZ_PREFETCH_LINE_COUNT;
         line++)
        __builtin_prefetch(record + STZ_PREFETCH_DISTANCE_SLOTS * STZ_SLOT_WORDS +
                           line * STZ_CACHE_LINE_WORDS);
    return record;
}

/*
 * Returns the word that marks the record at `position` as complete. The constant makes it unlikely
 * to equal any data that an older record left in the slot.
 */
static inline uint64_t stz_record_compute_commit_marker(uint64_t position)
{
    return position ^ UINT64_C(0xd1b54a32d192ed03);
}

/*
 * Returns `checksum` updated with `word`. A record's checksum starts as its commit marker, and
 * covers every word from the descriptor on. The multiplication does not depend on `checksum`, so
 * consecutive updates overlap in the CPU's pipeline.
 */
static inline uint64_t stz_record_update_checksum(uint64_t checksum, uint64_t word)
{
    return (checksum << 29 | checksum >> 35) + word * UINT64_C(0x9e3779b97f4a7c15);
}

#endif
