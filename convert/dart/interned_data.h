/*
 * The interned tables of a Perfetto trace: names, mappings, frames and call stacks.
 *
 * Packets define entries incrementally, and samples refer to them by ID. An ID is valid only within
 * its packet sequence, until a packet clears that sequence's tables.
 */
#ifndef STZ_CONVERT_DART_INTERNED_DATA_H
#define STZ_CONVERT_DART_INTERNED_DATA_H

#include "convert/dart/snapshots.h"

/* An entry of any table. Its table determines which member of the union is valid. */
struct stz_interned_entry {
    union {
        const char *text;
        struct {
            uint64_t name_id, mapping_id, offset;
        } frame;
        struct {
            uint64_t path_id, build_id_id, size;
        } mapping;
        struct {
            uint64_t *frames; /* leaf first: frame IDs, replaced by addresses when resolved */
            size_t depth;
        } callstack;
    };
    bool is_resolved; /* a frame or call stack has been given its addresses */
    uint64_t address; /* of a resolved frame */
};

struct stz_interned_data {
    struct stz_snapshots *snapshots;
    struct stz_map sequence_ids;
    stz_u32_vector generations; /* by sequence index: how many times its tables were cleared */
    uint32_t sequence_index;    /* of the latest packet, in `sequence_ids` */
    struct stz_map keys;        /* of all entries of all tables */
    STZ_VECTOR(struct stz_interned_entry) entries; /* by index in `keys` */
};

/* Initializes `interned` to use the borrowed `snapshots`, whose writer's pool owns its memory. */
void stz_interned_data_init(struct stz_interned_data *interned, struct stz_snapshots *snapshots);

/*
 * Makes the sequence of `packet` current, and copies its entries into `interned`. Call it for every
 * packet before using the packet. Fails if a name or a call stack exceeds its limit.
 */
STZ_MUST_USE struct stz_error *stz_interned_data_add_packet(struct stz_interned_data *interned,
                                                            const StzPerfetto__Packet *packet);

/*
 * Stores in `*addresses`, which `interned` owns, the `*depth` frames of the call stack `id`, leaf
 * first. Writes their functions on first use. Fails if the call stack or a frame is not defined.
 */
STZ_MUST_USE struct stz_error *
stz_interned_data_resolve_callstack(struct stz_interned_data *interned, uint64_t id,
                                    const uint64_t **addresses, size_t *depth);

#endif
