/* Builds scope trees by iterative preorder traversal of the DIEs, and caches them. */
#include "native/dwarf/dwarf_scopes.h"

/* Which DIEs a traversal visits. */
enum traversal_depth {
    DEPTH_TOP_LEVEL,     /* descends only into namespaces */
    DEPTH_FUNCTIONS,     /* all scopes except inlined calls */
    DEPTH_INLINED_CALLS, /* all scopes */
};

enum die_role {
    ROLE_IGNORED,     /* skipped, with its descendants */
    ROLE_TRANSPARENT, /* not a scope, but may contain scopes */
    ROLE_SCOPE,
};

static bool is_namespace(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_module;
}

static enum die_role get_die_role(Dwarf_Die *die, int tag, enum traversal_depth depth)
{
    switch (tag) {
    case DW_TAG_inlined_subroutine:
        return depth == DEPTH_INLINED_CALLS ? ROLE_SCOPE : ROLE_IGNORED;
    case DW_TAG_subprogram:
        return dwarf_hasattr(die, DW_AT_declaration) ? ROLE_IGNORED : ROLE_SCOPE;
    case DW_TAG_namespace:
    case DW_TAG_module:
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
        return dwarf_haschildren(die) > 0 ? ROLE_SCOPE : ROLE_IGNORED;
    case DW_TAG_lexical_block:
    case DW_TAG_try_block:
    case DW_TAG_catch_block:
        return ROLE_TRANSPARENT;
    default:
        return ROLE_IGNORED;
    }
}

static struct stz_error *add_scope(const struct stz_dwarf_units *units,
                                   struct stz_dwarf_scope_tree *tree, Dwarf_Die *die,
                                   uint32_t parent)
{
    struct stz_dwarf_scope scope = {.die = *die, .parent = parent, .tag = (uint16_t)dwarf_tag(die)};
    bool parent_has_code = parent != STZ_NO_INDEX && tree->scopes.items[parent].has_code;
    if (scope.tag == DW_TAG_subprogram ||
        (scope.tag == DW_TAG_inlined_subroutine && parent_has_code)) {
        size_t old_range_count = tree->code_ranges.count;
        STZ_TRY(stz_dwarf_units_collect_ranges(units, die, (uint32_t)tree->scopes.count,
                                               &tree->code_ranges));
        scope.has_code =
            scope.tag == DW_TAG_inlined_subroutine || tree->code_ranges.count > old_range_count;
    }
    return STZ_PUSH(units->pool, &tree->scopes, scope);
}

/*
 * Adds to `tree` the scopes under `root`, which is a unit or a scope. Asking libdw for a parent's
 * sibling would parse its children again, so the traversal instead continues after the one-byte
 * null entry that terminates them.
 */
static struct stz_error *build_scope_tree(const struct stz_dwarf_units *units, Dwarf_Die root,
                                          enum traversal_depth depth,
                                          struct stz_dwarf_scope_tree *tree)
{
    STZ_SCOPED(stz_pool) scratch = {0};
    stz_u32_vector ancestors = {0}; /* for each open DIE, the index of its innermost scope */
    Dwarf_Die die;
    if (!root.addr)
        return NULL;
    if (get_die_role(&root, dwarf_tag(&root), depth) == ROLE_SCOPE)
        STZ_TRY(add_scope(units, tree, &root, STZ_NO_INDEX));
    if (dwarf_child(&root, &die) == 0)
        STZ_TRY(STZ_PUSH(&scratch, &ancestors, tree->scopes.count ? 0 : STZ_NO_INDEX));
    while (ancestors.count && die.addr) {
        uint32_t scope = STZ_LAST(&ancestors);
        int tag = dwarf_tag(&die);
        Dwarf_Die next = {0};
        if (tag == DW_TAG_invalid) { /* the null entry */
            if (scope != STZ_NO_INDEX)
                tree->scopes.items[scope].subtree_end = die.addr;
            ancestors.count--;
            die = (Dwarf_Die){.addr = (char *)die.addr + 1, .cu = die.cu};
            continue;
        }
        enum die_role role = get_die_role(&die, tag, depth);
        if (role == ROLE_SCOPE) {
            STZ_TRY(add_scope(units, tree, &die, scope));
            scope = (uint32_t)tree->scopes.count - 1;
        }
        bool should_descend = depth == DEPTH_TOP_LEVEL ? is_namespace(tag) : role != ROLE_IGNORED;
        if (should_descend && dwarf_child(&die, &next) == 0)
            STZ_TRY(STZ_PUSH(&scratch, &ancestors, scope));
        else if (dwarf_siblingof(&die, &next) < 0)
            break;
        else if (role == ROLE_SCOPE && next.addr)
            tree->scopes.items[scope].subtree_end = (char *)next.addr - 1;
        die = (Dwarf_Die){.addr = next.addr, .cu = die.cu};
    }
    return NULL;
}

/* Stores in `*tree` the cached scopes under `root` to `depth`, building them on first use. */
static struct stz_error *get_scope_tree(struct stz_dwarf_units *units, const Dwarf_Die *root,
                                        enum traversal_depth depth,
                                        const struct stz_dwarf_scope_tree **tree)
{
    uint64_t key[] = {(uintptr_t)root->addr, depth};
    uint32_t index = STZ_FIND(&units->scope_tree_keys, &key);
    if (index == STZ_NO_INDEX) {
        struct stz_dwarf_scope_tree *new_tree;
        STZ_TRY(STZ_NEW(units->pool, new_tree, 1));
        STZ_TRY(build_scope_tree(units, *root, depth, new_tree));
        STZ_TRY(stz_interval_set_resolve_overlaps(units->pool, &new_tree->code_ranges));
        STZ_TRY(STZ_PUSH(units->pool, &units->scope_trees, new_tree));
        STZ_TRY(STZ_INTERN(units->pool, &units->scope_tree_keys, &key, &index));
    }
    *tree = units->scope_trees.items[index];
    return NULL;
}

struct stz_error *stz_dwarf_get_top_level_scopes(struct stz_dwarf_units *units,
                                                 const struct stz_dwarf_unit *unit,
                                                 const struct stz_dwarf_scope_tree **tree)
{
    return get_scope_tree(units, &unit->root, DEPTH_TOP_LEVEL, tree);
}

struct stz_error *stz_dwarf_find_function_scopes(struct stz_dwarf_units *units,
                                                 const struct stz_dwarf_unit *unit,
                                                 uint64_t address,
                                                 struct stz_address_interval *valid_range,
                                                 const struct stz_dwarf_scope_tree **tree)
{
    /* Search deeper only if necessary: for a method, or a function nested in another. */
    for (enum traversal_depth depth = DEPTH_TOP_LEVEL; depth <= DEPTH_FUNCTIONS; depth++) {
        STZ_TRY(get_scope_tree(units, &unit->root, depth, tree));
        struct stz_address_interval function_range =
            stz_interval_set_find_interval(&(*tree)->code_ranges, address);
        stz_address_interval_intersect(valid_range, function_range);
        if (function_range.owner_index != STZ_NO_INDEX)
            return get_scope_tree(units, &(*tree)->scopes.items[function_range.owner_index].die,
                                  DEPTH_INLINED_CALLS, tree);
    }
    return NULL;
}

/*
 * Searches the tree under `root`. It starts at the last scope that precedes `die`, and ascends to
 * the first whose subtree contains `die`.
 */
static struct stz_error *find_enclosing_scope(struct stz_dwarf_units *units, const Dwarf_Die *root,
                                              enum traversal_depth depth, const Dwarf_Die *die,
                                              const struct stz_dwarf_scope **scope)
{
    const struct stz_dwarf_scope_tree *tree;
    STZ_TRY(get_scope_tree(units, root, depth, &tree));
    const struct stz_dwarf_scope *scopes = tree->scopes.items;
    size_t preceding_count = STZ_SEARCH(i, 0, tree->scopes.count, scopes[i].die.addr < die->addr);
    uint32_t index = (uint32_t)preceding_count - 1;
    while (index != STZ_NO_INDEX && (uintptr_t)scopes[index].subtree_end < (uintptr_t)die->addr)
        index = scopes[index].parent;
    *scope = index == STZ_NO_INDEX ? NULL : &scopes[index];
    return NULL;
}

struct stz_error *stz_dwarf_find_enclosing_scope(struct stz_dwarf_units *units,
                                                 const Dwarf_Die *die,
                                                 const struct stz_dwarf_scope **scope)
{
    struct stz_dwarf_unit *unit;
    STZ_TRY(stz_dwarf_units_get_unit(units, die->cu, &unit));
    STZ_TRY(find_enclosing_scope(units, &unit->root, DEPTH_TOP_LEVEL, die, scope));
    if (!*scope || is_namespace((*scope)->tag))
        return NULL;
    return find_enclosing_scope(units, &(*scope)->die, DEPTH_FUNCTIONS, die, scope);
}
