/*
 * Resolves a frame's pc to what its process had loaded at that address at a given time: an offset
 * in a module or in generated code. The result, a frame key, is the same for the same instruction
 * in every process. An initialized map is immutable, and any number of threads may read it.
 */
#ifndef STZ_ANALYSIS_SYMBOLS_ADDRESS_MAP_H
#define STZ_ANALYSIS_SYMBOLS_ADDRESS_MAP_H

#include "analysis/symbols/range_index.h"

#include <sampletrie/reader.h>

/* Each comment gives the meaning of stz_frame_key.owner, then of stz_frame_key.number. */
enum stz_frame_key_kind {
    STZ_FRAME_KEY_ROOT, /* unused; unused */

    /* Frames that have an address. */
    STZ_FRAME_KEY_UNMAPPED,  /* process; address that no load contains */
    STZ_FRAME_KEY_COLLECTED, /* process; address in the code heap that no code contains */
    STZ_FRAME_KEY_ANONYMOUS, /* ID of an anonymous range; address */
    STZ_FRAME_KEY_IN_MODULE, /* module; offset in its file */
    STZ_FRAME_KEY_IN_CODE,   /* generated code; offset in it */

    /* Synthetic frames, which come from a sample's context. */
    STZ_FRAME_KEY_BUILTIN,       /* unused; stz_builtin_symbol */
    STZ_FRAME_KEY_LABEL,         /* label; unused */
    STZ_FRAME_KEY_EXIT_TAG,      /* process; VM tag */
    STZ_FRAME_KEY_FIELD,         /* process; value of `context_field` */
    STZ_FRAME_KEY_RENAMED_FIELD, /* a name that has a start time; value of `context_field` */
};

/* Identifies a frame in terms of the catalog. It is hashed as bytes, so it has no padding. */
struct stz_frame_key {
    uint16_t kind; /* stz_frame_key_kind */
    union {
        uint16_t is_return;     /* with an address: the recorded pc is the address plus 1 */
        uint16_t context_field; /* in the two FIELD kinds: a stz_context_field_id */
    };
    stz_id owner;
    uint64_t number;
};

/* A frame key with its location in one process. Only `key` is set in a synthetic frame. */
struct stz_resolved_frame {
    struct stz_frame_key key;
    uint64_t address; /* the pc; minus 1 for a return address, so that it is inside the call */
    stz_id load;      /* the load of the module or code that contains `address`, or 0 */
    stz_id process;
};

/* Returns whether `key` represents a recorded pc, and not the root or a synthetic frame. */
static inline bool stz_frame_key_has_address(struct stz_frame_key key)
{
    return key.kind == STZ_FRAME_KEY_UNMAPPED || key.kind == STZ_FRAME_KEY_COLLECTED ||
           key.kind == STZ_FRAME_KEY_ANONYMOUS || key.kind == STZ_FRAME_KEY_IN_MODULE ||
           key.kind == STZ_FRAME_KEY_IN_CODE;
}

struct stz_address_map {
    const struct stz_catalog *catalog;
    /* (process, address, time) -> ID of a load or unload. */
    struct stz_range_index module_loads, code_loads, code_heap_loads;
    /* (process, address) -> ID of one of `anonymous_ranges`, which is its index plus 1. */
    struct stz_range_index anonymous_index;
    stz_indexed_range_vector anonymous_ranges;
    struct stz_range_index codes_by_module; /* (module, offset) -> code ID */
    /* (code, offset) or (module, offset) -> ID of a stz_frameless row. */
    struct stz_range_index frameless_by_code, frameless_by_module;
};

/*
 * Builds `map`, in `pool`, from `catalog`, which must outlive it. Fails when out of memory, or if a
 * process exceeds the limit on anonymous ranges.
 */
STZ_MUST_USE struct stz_error *stz_address_map_init(struct stz_address_map *map,
                                                    struct stz_pool *pool,
                                                    const struct stz_catalog *catalog);

/* A resolved frame, and the higher addresses and other times that resolve in the same way. */
struct stz_address_lookup {
    struct stz_resolved_frame frame;
    struct stz_validity_range validity;
};

/* Resolves `frame` with the loads of `map` that were in effect at `time`. */
struct stz_address_lookup stz_address_map_resolve_frame(const struct stz_address_map *map,
                                                        struct stz_frame frame, int64_t time);

/* Returns whether `frame` must be looked up at pc - 1. A pc of 0 never is. */
static inline bool stz_frame_is_return_address(struct stz_frame frame)
{
    return frame.kind == STZ_PC_RETURN && frame.pc;
}

/*
 * Resolves `frame` from an earlier `lookup` for the same time, without searching the map. Returns
 * false if `frame` is outside the validity range of `lookup`; `*resolved_frame` is then garbage.
 */
static inline bool stz_address_lookup_resolve_frame(const struct stz_address_lookup *lookup,
                                                    struct stz_frame frame,
                                                    struct stz_resolved_frame *resolved_frame)
{
    const struct stz_resolved_frame *base = &lookup->frame;
    bool is_return = stz_frame_is_return_address(frame);
    uint64_t distance = frame.pc - is_return - base->address;
    *resolved_frame = (struct stz_resolved_frame){
        .key = {base->key.kind, {is_return}, base->key.owner, base->key.number + distance},
        .address = base->address + distance,
        .load = base->load,
        .process = base->process,
    };
    return distance < lookup->validity.size && frame.process == base->process;
}

/*
 * Returns the ID of the code of `map` that contains `key`, or 0, and stores the offset in that code
 * in `*offset`. Narrows `*validity` to the addresses that have the same result.
 */
stz_id stz_address_map_find_code(const struct stz_address_map *map, struct stz_frame_key key,
                                 uint64_t *offset, struct stz_validity_range *validity);

#endif
