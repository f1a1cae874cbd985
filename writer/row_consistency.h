/* Rejects metadata rows that the format can store, but that cannot have the intended effect. */
#ifndef STZ_WRITER_ROW_CONSISTENCY_H
#define STZ_WRITER_ROW_CONSISTENCY_H

#include "format/schema.h"

/* Fails with STZ_ERROR_ARGUMENT if `row` of `table` lacks a required field or contradicts itself.
 */
STZ_MUST_USE struct stz_error *stz_row_check_consistency(enum stz_table_kind table,
                                                         const void *row);

#endif
