/* The rules for each table. convert/copy.c normalizes the stored rows that violate them. */
#include "writer/row_consistency.h"

static struct stz_error *check_nonzero(uint64_t value, const char *field_name, const char *expected)
{
    if (value)
        return NULL;
    return stz_error_create(STZ_ERROR_ARGUMENT, "%s is 0, expected %s", field_name, expected);
}

static struct stz_error *check_kind(uint32_t kind, const char *field_name, uint32_t max_kind)
{
    if (kind <= max_kind)
        return NULL;
    return stz_error_create(STZ_ERROR_ARGUMENT, "%s is %u, expected at most %u", field_name, kind,
                            max_kind);
}

static struct stz_error *check_load(const struct stz_load *load)
{
    STZ_TRY(check_kind(load->kind, "load.kind", STZ_LOAD_CODE_HEAP));
    STZ_TRY(check_nonzero(load->process, "load.process", "a process id"));
    if (load->kind == STZ_LOAD_MODULE && load->code)
        return stz_error_create(
            STZ_ERROR_ARGUMENT,
            "load.kind is STZ_LOAD_MODULE, expected STZ_LOAD_CODE because load.code is %u",
            load->code);
    if (load->kind == STZ_LOAD_CODE)
        STZ_TRY(check_nonzero(load->code, "load.code", "a code id with STZ_LOAD_CODE"));
    return check_nonzero(load->size, "load.size", "the size of the address range");
}

static struct stz_error *check_name(const struct stz_name *name)
{
    STZ_TRY(check_kind(name->kind, "name.kind", STZ_NAME_CLASS));
    /* With neither id, the name applies to the samples that have no process. */
    if (name->kind > STZ_NAME_ISOLATE || !name->source)
        return NULL;
    return check_nonzero(name->process, "name.process",
                         "a process id: name.source is not the scope of a process, thread or "
                         "isolate name");
}

static struct stz_error *check_frameless(const struct stz_frameless *frameless)
{
    return check_nonzero(frameless->code | frameless->module, "frameless.code",
                         "a code id because frameless.module is 0");
}

struct stz_error *stz_row_check_consistency(enum stz_table_kind table, const void *row)
{
    switch (table) {
    case STZ_TABLE_LOADS:
        return check_load(row);
    case STZ_TABLE_NAMES:
        return check_name(row);
    case STZ_TABLE_NAMINGS:
        return check_nonzero(((const struct stz_naming *)row)->module, "naming.module",
                             "a module id");
    case STZ_TABLE_INTERVALS:
        return check_nonzero(((const struct stz_interval *)row)->code, "interval.code",
                             "a code id");
    case STZ_TABLE_FRAMELESS:
        return check_frameless(row);
    default:
        return NULL;
    }
}
