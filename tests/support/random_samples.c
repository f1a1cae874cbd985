/* Generates the samples and frees of a random capture. */
#include "tests/support/random_capture.h"

static uint64_t random_pc(const struct random_capture *capture, struct rng *rng)
{
    return one_in(rng, 40)
               ? random_any_magnitude(rng)
               : capture->base + random_below(rng, NAMED_ADDRESS_COUNT + ANONYMOUS_ADDRESS_COUNT);
}

static uint64_t random_id(struct rng *rng)
{
    return one_in(rng, 30) ? random_any_magnitude(rng) : random_below(rng, RANDOM_ID_COUNT);
}

static struct stz_context generate_context(const struct random_capture *capture, struct rng *rng)
{
    struct stz_context context = {
        one_in(rng, 20) ? 0 : 1 + random_below(rng, capture->processes.count)};
    context.pid =
        context.process ? capture->processes.rows[context.process].pid : random_below(rng, 2);
    for (uint32_t flag = 1; flag <= STZ_SAMPLE_HAS_CPU; flag <<= 1)
        if (one_in(rng, flag == STZ_SAMPLE_NO_TIME ? 10 : 4))
            context.flags |= flag;
    context.labels = one_in(rng, 2) ? random_below(rng, capture->labels.count + 1) : 0;
    context.thread = random_id(rng);
    context.isolate = random_id(rng);
    context.task = random_id(rng);
    context.vm_tag = random_id(rng);
    context.user_tag = random_id(rng);
    uint64_t class_id = random_id(rng);
    context.class_id = context.flags & STZ_SAMPLE_ALLOCATION ? class_id : 0;
    return context;
}

/* Copies some outermost frames from `earlier`, and repeats frames to model recursion. */
static void generate_stack(const struct random_capture *capture, struct rng *rng,
                           struct random_sample *generated, const struct random_sample *earlier)
{
    size_t depth = generated->sample.depth = random_below(rng, MAX_RANDOM_DEPTH + 1);
    size_t shared_depth = earlier == generated ? 0 : random_below(rng, MAX_RANDOM_DEPTH + 1);
    for (size_t from_root = 0; from_root < depth; from_root++) {
        size_t i = depth - 1 - from_root;
        if (from_root < shared_depth && from_root < earlier->sample.depth)
            generated->pcs[i] = earlier->pcs[earlier->sample.depth - 1 - from_root];
        else if (from_root && one_in(rng, 3))
            generated->pcs[i] = generated->pcs[i + 1 + random_below(rng, from_root)];
        else
            generated->pcs[i] = random_pc(capture, rng);
    }
    if (one_in(rng, 5)) {
        generated->sample.pc_kinds = generated->pc_kinds;
        for (size_t i = 0; i < depth; i++)
            generated->pc_kinds[i] = one_in(rng, 2) ? STZ_PC_EXACT : STZ_PC_RETURN;
    }
}

static void generate_registers(const struct random_capture *capture, struct rng *rng,
                               struct random_sample *generated)
{
    generated->sample.stack_word_count = random_below(rng, MAX_RANDOM_STACK_WORDS + 1);
    for (size_t i = 0; i < generated->sample.stack_word_count; i++)
        generated->stack_words[i] = one_in(rng, 8) ? 0 : random_pc(capture, rng);
    generated->sample.pc_marker = one_in(rng, 2) ? 0 : random_pc(capture, rng);
    generated->sample.link_register = one_in(rng, 4) ? 0 : random_pc(capture, rng);
}

static void generate_values(struct rng *rng, struct random_sample *generated)
{
    stz_id omitted_type =
        one_in(rng, 2)
            ? 1
            : RANDOM_VALUE_TYPE_COUNT; /* the first and last type have one name, so use only one */
    for (stz_id type = 1; type <= RANDOM_VALUE_TYPE_COUNT; type++) {
        if (type == omitted_type || one_in(rng, 3))
            continue;
        int64_t amount = (int64_t)random_below(rng, 8) - 2;
        generated->values[generated->sample.value_count++] =
            (struct stz_value){type, one_in(rng, 20) ? amount * INT32_MAX : amount};
    }
}

static void generate_allocation(struct random_capture *capture, struct rng *rng,
                                struct stz_sample *sample)
{
    sample->allocation_address = random_any_magnitude(rng);
    sample->allocation_size = random_below(rng, 5000);
    if (one_in(rng, 6))
        return;
    sample->allocation_serial = 1; /* so that serials repeat from process to process */
    for (size_t i = 0; i < capture->sample_count; i++)
        sample->allocation_serial +=
            capture->samples[i].sample.context.process == sample->context.process;
    if (capture->frees.count == MAX_RANDOM_ROWS || one_in(rng, 3))
        return;
    int64_t time = random_time(capture, rng);
    capture->frees.rows[++capture->frees.count] = (struct stz_free){
        sample->context.process, STZ_MAX(time, sample->time), sample->allocation_serial};
}

void generate_samples(struct random_capture *capture, struct rng *rng, size_t count)
{
    bool saves_registers = !one_in(rng, 4), is_time_ordered = one_in(rng, 2);
    for (; capture->sample_count < count; capture->sample_count++) {
        struct random_sample *generated = &capture->samples[capture->sample_count];
        const struct random_sample *earlier =
            &capture->samples[random_below(rng, capture->sample_count + 1)];
        struct stz_sample *sample = &generated->sample;
        *sample = (struct stz_sample){.pcs = generated->pcs,
                                      .stack_words = generated->stack_words,
                                      .values = generated->values};
        sample->context = earlier == generated || one_in(rng, 2) ? generate_context(capture, rng)
                                                                 : earlier->sample.context;
        int64_t step_count = (int64_t)(capture->sample_count * RANDOM_TIME_COUNT / count);
        if (!(sample->context.flags & STZ_SAMPLE_NO_TIME))
            sample->time = is_time_ordered ? capture->start + step_count * capture->time_step
                                           : random_time(capture, rng);
        sample->context.named_at = sample->time; /* for the model */
        if (sample->context.flags & STZ_SAMPLE_HAS_CPU)
            sample->cpu = (uint32_t)random_id(rng);
        generate_stack(capture, rng, generated, earlier);
        generate_values(rng, generated);
        if (saves_registers)
            generate_registers(capture, rng, generated);
        if (sample->context.flags & STZ_SAMPLE_ALLOCATION)
            generate_allocation(capture, rng, sample);
        generated->flush_after = one_in(rng, 50);
    }
}
