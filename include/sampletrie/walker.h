/*
 * A cursor over the tries of a profile, with the operations and tick counts of the Dart VM's
 * profile trie walker. It moves only to a first child or a next sibling; a reset returns it to the
 * root. trie.h gives random access to the same nodes.
 */
#ifndef SAMPLETRIE_WALKER_H
#define SAMPLETRIE_WALKER_H

#include <sampletrie/trie.h>

struct stz_walker;

/* A walker's position. Until a reset succeeds, the pointers are NULL and the numbers are -1. */
struct stz_step {
    const struct stz_node *node; /* valid until the walker is reset or destroyed */
    const char *name;            /* the name of the node's symbol */
    /*
     * The source text at the only sampled position of the node's function. NULL in a trie by code,
     * if the function has several sampled positions, or if the text is unknown.
     */
    const char *token;
    int64_t sibling_count; /* the number of children of the node's parent; 0 at the root */
    int64_t node_ticks;    /* the node's weight */
    /* Of the node's function or code in the entire profile; see stz_table_options.vm_ticks. */
    int64_t inclusive_ticks, exclusive_ticks;
    int64_t inclusive_bytes, exclusive_bytes; /* of the node; see stz_node */
};

/*
 * Creates a walker for `profile`, which must outlive it, and stores it in `*walker`. It has no
 * position until stz_walker_reset. Fails only when out of memory.
 */
STZ_FALLIBLE stz_walker_create(struct stz_profile *profile, struct stz_walker **walker);
/* Frees `walker`, which may be NULL, and its trie. */
STZ_API void stz_walker_destroy(struct stz_walker *walker);
STZ_DEFINE_AUTO(stz_walker)

/*
 * Replaces the trie of `walker` with one that is built with `options` (NULL for the defaults), and
 * moves to its root. Fails as stz_trie_create does, which may leave the walker without a position.
 */
STZ_FALLIBLE stz_walker_reset(struct stz_walker *walker, const struct stz_trie_options *options);
/*
 * Moves `walker` to the child with the largest weight. Sets `*moved` to false if there is no child.
 * Fails as stz_trie_count_children does.
 */
STZ_FALLIBLE stz_walker_down(struct stz_walker *walker, bool *moved);
/* Moves `walker` to the next sibling. Returns false, without moving, if there is none. */
STZ_API bool stz_walker_next_sibling(struct stz_walker *walker);
/* Returns the position of `walker`, which owns the struct and updates it on every move. */
STZ_API const struct stz_step *stz_walker_current(const struct stz_walker *walker);

#endif
