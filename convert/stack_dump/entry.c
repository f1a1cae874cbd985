/* Joins the stacks of an entry, and converts its other keys to labels. See entry.h. */
#include "convert/stack_dump/entry.h"

#include "util/limit_check.h"

#include <stdio.h>

struct stz_error *stz_dump_entry_init(struct stz_dump_entry *entry, struct stz_import_job *job,
                                      const char *source_name)
{
    entry->job = job;
    entry->output.writer = job->writer;
    STZ_TRY(stz_writer_add_source(job->writer, &(struct stz_source){source_name}, &entry->source));
    struct stz_process process = {entry->source, .flags = STZ_PROCESS_MADE_UP_ADDRESSES};
    return stz_writer_add_process(job->writer, &process, &entry->process);
}

void stz_dump_entry_deinit(struct stz_dump_entry *entry)
{
    stz_printed_frames_deinit(&entry->output);
}

void stz_dump_entry_clear_keys(struct stz_dump_entry *entry)
{
    entry->addresses.count = entry->stack_start = 0;
    entry->labels = entry->key_count = 0;
}

/* DTrace prints the kernel's module. For Linux, only the outermost symbol identifies the kernel. */
static bool is_kernel_root(struct stz_span symbol, struct stz_span module)
{
    static const char *const modules[] = {"unix", "genunix", "kernel", "mach_kernel", "vmlinux"};
    static const char *const prefixes[] = {
        "entry_SYS", "entry_INT80", "asm_exc_", "asm_sysvec_", "asm_common_interrupt",
        "ret_from_", "el0_",        "el0t_"};
    for (size_t i = 0; i < STZ_COUNT_OF(modules); i++)
        if (stz_span_is_equal(module, modules[i]))
            return true;
    for (size_t i = 0; i < STZ_COUNT_OF(prefixes); i++)
        if (stz_span_has_prefix(symbol, prefixes[i]))
            return true;
    return stz_span_has_prefix(symbol, "0xffff") &&
           stz_span_get_length(symbol) == strlen("0x") + 2 * sizeof(uint64_t);
}

struct stz_error *stz_dump_entry_add_frame(struct stz_dump_entry *entry, struct stz_span symbol,
                                           struct stz_span module)
{
    if (entry->addresses.count == STZ_MAX_STACK_DEPTH)
        return stz_error_from_limit("the depth of a stack", STZ_MAX_STACK_DEPTH);
    entry->has_kernel_root = entry->stack_start && is_kernel_root(symbol, module);
    stz_id module_id, function;
    STZ_TRY(stz_printed_frames_intern_module(&entry->output, module, &module_id));
    STZ_TRY(stz_printed_frames_intern_function(&entry->output, symbol, module_id, &function));
    return STZ_PUSH(&entry->output.pool, &entry->addresses,
                    stz_printed_frames_get_address(function, 0));
}

static void reverse_addresses(uint64_t *addresses, size_t count)
{
    for (size_t i = 0; i < count / 2; i++)
        STZ_SWAP(addresses[i], addresses[count - 1 - i]);
}

void stz_dump_entry_end_stack(struct stz_dump_entry *entry)
{
    uint64_t *addresses = entry->addresses.items;
    size_t count = entry->addresses.count, depth = count - entry->stack_start;
    if (depth && entry->has_kernel_root) {
        /* Three reversals rotate the last `depth` addresses to the front. */
        reverse_addresses(addresses, count);
        reverse_addresses(addresses, depth);
        reverse_addresses(addresses + depth, count - depth);
    }
    entry->stack_start = count;
}

struct stz_error *stz_dump_entry_add_scalar(struct stz_dump_entry *entry, struct stz_span text)
{
    STZ_TRY(stz_value_check_limit("the number of keys", ++entry->key_count, STZ_MAX_LABELS));
    STZ_SCOPED(stz_pool) pool = {0};
    char key[sizeof "key4294967295"];
    snprintf(key, sizeof key, "key%" PRIu32, entry->key_count);
    struct stz_label label = {key, stz_span_copy_string(&pool, text), .next = entry->labels};
    STZ_TRY(stz_check_allocation(label.text));
    return stz_writer_add_label(entry->job->writer, &label, &entry->labels);
}

bool stz_dump_parse_amount(struct stz_span text, int64_t *amount)
{
    bool is_negative = stz_span_consume_prefix(&text, "-");
    uint64_t magnitude;
    if (!stz_span_parse_number(text, 10, &magnitude) || magnitude > INT64_MAX)
        return false;
    *amount = is_negative ? -(int64_t)magnitude : (int64_t)magnitude;
    return true;
}

struct stz_error *stz_dump_entry_write_sample(struct stz_dump_entry *entry,
                                              const struct stz_line *line,
                                              const struct stz_value *values, size_t count)
{
    /* Both tools sort entries by ascending value. */
    const struct stz_stream_damage *damage = stz_stream_get_damage(entry->job->stream);
    bool is_descending =
        values->type == entry->previous_value.type && values->amount < entry->previous_value.amount;
    if (line->is_unterminated && (is_descending || (damage && damage->is_truncated)))
        return STZ_MALFORMED("the value %" PRId64 " is truncated: expected a line break after it",
                             values->amount);
    entry->previous_value = *values;
    stz_dump_entry_end_stack(entry);
    struct stz_sample sample = {
        .context = {entry->process, .flags = STZ_SAMPLE_NO_TIME, .labels = entry->labels},
        .values = values,
        .value_count = count,
    };
    STZ_TRY(stz_printed_frames_add_sample(&entry->output, &entry->addresses, &sample));
    entry->sample_count++;
    stz_dump_entry_clear_keys(entry);
    return NULL;
}
