/* Gives each synthetic frame a one-byte code. See synthetic_frames.h. */
#include "native/synthetic_frames.h"

struct stz_error *stz_synthetic_frame_table_intern_frame(struct stz_synthetic_frame_table *table,
                                                         struct stz_pool *pool,
                                                         struct stz_writer *writer, stz_id process,
                                                         enum stz_synthetic_frame frame,
                                                         uint64_t *address)
{
    static const char *const names[STZ_SYNTHETIC_FRAME_COUNT] = {
        [STZ_FRAME_UNSAMPLED] = STZ_UNSAMPLED_NAME,
        [STZ_FRAME_PROCESS_START] = "[Process start]",
        [STZ_FRAME_KERNEL_OR_UNSAMPLED] = "[Kernel or unsampled]",
        [STZ_FRAME_UNSAMPLED_WAIT] = "[Unsampled wait]",
    };
    *address = STZ_MADE_UP_START + frame;
    STZ_TRY(STZ_EXTEND(pool, &table->loaded_masks, (size_t)process + 1));
    if (table->loaded_masks.items[process] >> frame & 1)
        return NULL;
    if (!table->codes[frame]) {
        struct stz_code code = {.size = 1};
        STZ_TRY(
            stz_writer_add_function(writer, &(struct stz_function){names[frame]}, &code.function));
        STZ_TRY(stz_writer_add_code(writer, &code, &table->codes[frame]));
    }
    table->loaded_masks.items[process] |= (uint8_t)(1 << frame);
    struct stz_load load = {STZ_LOAD_CODE, process, .code = table->codes[frame],
                            .address = *address, .size = 1};
    return stz_writer_add_load(writer, &load);
}
