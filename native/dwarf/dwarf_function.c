/*
 * A function's name is its demangled linkage name, or else DW_AT_name qualified by the enclosing
 * scopes. The limits below bound the work on corrupt DWARF with cyclic references.
 */
#include "native/dwarf/dwarf_function.h"

#include "native/demangle.h"
#include "native/dwarf/dwarf_paging.h"
#include "native/dwarf/dwarf_scopes.h"

enum { MAX_REFERENCES = 16, MAX_QUALIFIERS = 32 };

/* Like dwarf_attr, but faster if the attribute is absent: that needs only the abbreviation. */
static bool find_attribute(Dwarf_Die *die, unsigned attribute_name, Dwarf_Attribute *attribute)
{
    return dwarf_hasattr(die, attribute_name) && dwarf_attr(die, attribute_name, attribute);
}

bool stz_dwarf_follow_reference(Dwarf_Die *die, unsigned attribute_name)
{
    Dwarf_Attribute attribute;
    Dwarf_Die target;
    if (!find_attribute(die, attribute_name, &attribute))
        return false;
    /* libdw resolves the DWARF 5 forms in the wrong file. The GNU form has the same encoding. */
    if (attribute.form == DW_FORM_ref_sup4 || attribute.form == DW_FORM_ref_sup8) {
        uint8_t offset_size = 0;
        dwarf_cu_info(die->cu, NULL, NULL, NULL, NULL, NULL, NULL, &offset_size);
        if (offset_size != (attribute.form == DW_FORM_ref_sup4 ? 4 : 8))
            return false;
        attribute.form = DW_FORM_GNU_ref_alt;
    }
    if (!dwarf_formref_die(&attribute, &target))
        return false;
    if (target.cu != die->cu)
        stz_dwarf_load_unit(&target);
    *die = target;
    return true;
}

/* Advances `*die` one step toward its declaration. Returns false if it is the declaration. */
static bool follow_origin(Dwarf_Die *die)
{
    return stz_dwarf_follow_reference(die, DW_AT_abstract_origin) ||
           stz_dwarf_follow_reference(die, DW_AT_specification);
}

/* Like dwarf_attr_integrate, but also follows references into a DWARF 5 supplementary file. */
static Dwarf_Attribute *find_inherited_attribute(Dwarf_Die die, unsigned attribute_name,
                                                 Dwarf_Attribute *attribute)
{
    for (int i = 0; !find_attribute(&die, attribute_name, attribute); i++)
        if (i == MAX_REFERENCES || !follow_origin(&die))
            return NULL;
    return attribute;
}

/* Follows references from `die` to its declaration, which is inside its namespace or class. */
static Dwarf_Die find_declaration(Dwarf_Die die)
{
    for (int i = 0; i < MAX_REFERENCES; i++)
        if (!follow_origin(&die))
            break;
    return die;
}

static const char *get_string_attribute(Dwarf_Die *die, unsigned attribute_name)
{
    Dwarf_Attribute attribute;
    return stz_dwarf_load_string(find_inherited_attribute(*die, attribute_name, &attribute));
}

static const char *get_linkage_name(Dwarf_Die *die)
{
    const char *name = get_string_attribute(die, DW_AT_linkage_name);
    return *name ? name : get_string_attribute(die, DW_AT_MIPS_linkage_name);
}

static struct stz_error *check_language_has_namespaces(struct stz_dwarf_units *units,
                                                       const Dwarf_Die *die, bool *has_namespaces)
{
    struct stz_dwarf_unit *unit;
    STZ_TRY(stz_dwarf_units_get_unit(units, die->cu, &unit));
    int language = unit->root.addr ? dwarf_srclang(&unit->root) : DW_LANG_C;
    *has_namespaces = language != DW_LANG_C && language != DW_LANG_C89 && language != DW_LANG_C99 &&
                      language != DW_LANG_C11 && language != DW_LANG_Go;
    return NULL;
}

/* Returns a placeholder for an unnamed scope with `tag` that contains `member_name`. */
static const char *get_anonymous_scope_name(int tag, const char *member_name)
{
    if (tag == DW_TAG_namespace)
        return "(anonymous namespace)";
    return strncmp(member_name, "operator()", strlen("operator()")) == 0 ? "{lambda}"
                                                                         : "{unnamed type}";
}

/*
 * Prefixes `*name` with the scopes that enclose the declaration of `die`. gcc emits no linkage name
 * for a lambda, a static function, or a template instantiated with either. An enclosing function's
 * linkage name is already qualified, so it ends the loop.
 */
static struct stz_error *qualify_name(struct stz_dwarf_units *units, Dwarf_Die die,
                                      const char **name)
{
    STZ_SCOPED(stz_pool) scratch = {0};
    const char *qualified_name = *name;
    for (int i = 0; i < MAX_QUALIFIERS; i++) {
        const struct stz_dwarf_scope *scope = NULL;
        bool may_be_nested;
        die = find_declaration(die);
        STZ_TRY(check_language_has_namespaces(units, &die, &may_be_nested));
        if (may_be_nested)
            STZ_TRY(stz_dwarf_find_enclosing_scope(units, &die, &scope));
        if (!scope)
            break;
        die = scope->die;
        const char *raw_name = scope->tag == DW_TAG_subprogram ? get_linkage_name(&die) : "";
        const char *scope_name = *raw_name ? stz_name_demangle_symbol(&scratch, raw_name)
                                           : get_string_attribute(&die, DW_AT_name);
        STZ_TRY(stz_check_allocation(scope_name));
        scope_name =
            *scope_name ? scope_name : get_anonymous_scope_name(scope->tag, qualified_name);
        STZ_TRY(stz_check_allocation(qualified_name = stz_pool_format_string(
                                         &scratch, "%s::%s", scope_name, qualified_name)));
        if (*raw_name)
            break;
    }
    if (qualified_name == *name || !*stz_name_validate_length(qualified_name))
        return NULL;
    return stz_check_allocation(*name = stz_pool_duplicate_string(units->pool, qualified_name));
}

/*
 * Sets the name and raw name of `function`. The raw name is omitted if it equals the name or
 * differs between builds.
 */
static struct stz_error *find_function_names(struct stz_dwarf_units *units, Dwarf_Die die,
                                             struct stz_source_function *source)
{
    struct stz_function *function = &source->function;
    const char *raw_name = get_linkage_name(&die);
    /* gcc names an outlined OpenMP region after its symbol, such as "_Z5solvei._omp_fn.0". */
    const char *name = *raw_name ? NULL : get_string_attribute(&die, DW_AT_name);
    bool is_outlined = name && strstr(name, "._omp_");
    if (is_outlined)
        raw_name = name;
    STZ_TRY(stz_check_allocation(function->name = stz_name_demangle_symbol(units->pool, raw_name)));
    if (function->name == raw_name && !is_outlined) {
        function->name = name ? name : get_string_attribute(&die, DW_AT_name);
        if (*function->name)
            STZ_TRY(qualify_name(units, die, &function->name));
        else
            function->name = raw_name;
        source->is_unqualified = function->name == name;
    }
    function->raw_name =
        stz_name_has_rust_hash(raw_name) || !strcmp(raw_name, function->name) ? "" : raw_name;
    return NULL;
}

struct stz_error *stz_dwarf_describe_function(struct stz_dwarf_units *units, Dwarf_Die die,
                                              struct stz_source_function *source)
{
    *source = (struct stz_source_function){0};
    struct stz_function *function = &source->function;
    STZ_TRY(find_function_names(units, die, source));
    Dwarf_Attribute attribute;
    if (!find_inherited_attribute(die, DW_AT_decl_line, &attribute)) {
        /* gcc emits a lambda's source position only on its closure type. */
        const struct stz_dwarf_scope *enclosing_scope;
        Dwarf_Die declaration = find_declaration(die);
        STZ_TRY(stz_dwarf_find_enclosing_scope(units, &declaration, &enclosing_scope));
        if (enclosing_scope && enclosing_scope->tag != DW_TAG_namespace)
            die = enclosing_scope->die;
    }
    function->line =
        stz_dwarf_get_attribute_u32(find_inherited_attribute(die, DW_AT_decl_line, &attribute));
    return stz_dwarf_units_get_attribute_path(
        units, find_inherited_attribute(die, DW_AT_decl_file, &attribute), &function->file);
}

bool stz_source_function_has_partial_name(const struct stz_source_function *source,
                                          const char *symbol_name)
{
    if (!source->is_unqualified || strncmp(symbol_name, "_Z", strlen("_Z")) != 0)
        return false;
    /* Overloads in the global namespace are still distinct if they have a declaration line. */
    char name_kind = symbol_name[strlen("_Z")];
    return !source->function.line || name_kind == 'N' || name_kind == 'Z';
}
