/* Remembers the latest name of each thread. */
#include "convert/thread_names.h"

struct stz_error *stz_thread_names_update_name(struct stz_thread_names *names,
                                               struct stz_pool *pool, struct stz_writer *writer,
                                               const struct stz_context *context, const char *text,
                                               int64_t time)
{
    struct {
        uint64_t process, thread;
    } key = {context->process, context->thread};
    uint32_t thread_index, text_index;
    STZ_TRY(STZ_INTERN(pool, &names->threads, &key, &thread_index));
    STZ_TRY(STZ_EXTEND(pool, &names->current_texts, names->threads.count));
    STZ_TRY(stz_map_intern_bytes(pool, &names->texts, text, strlen(text), &text_index));
    uint32_t previous_text = names->current_texts.items[thread_index];
    names->current_texts.items[thread_index] = text_index + 1;
    struct stz_name name = {STZ_NAME_THREAD, .process = context->process, .number = context->thread,
                            .text = text, .time = previous_text ? time : 0};
    return previous_text == text_index + 1 ? NULL : stz_writer_add_name(writer, &name);
}
