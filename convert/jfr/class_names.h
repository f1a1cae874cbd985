/* Converts the JVM's internal class names to the names that Java source code uses. */
#ifndef STZ_CONVERT_JFR_CLASS_NAMES_H
#define STZ_CONVERT_JFR_CLASS_NAMES_H

#include "convert/jfr/encoding.h"

/*
 * Rewrites the NUL-terminated `name`, a vector in `pool`: "[Ljava/lang/String;" becomes
 * "java.lang.String[]". Removes what differs between runs from the name of a hidden class:
 * "App$$Lambda$12/0x7f00" becomes "App$$Lambda". Fails when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_jfr_normalize_class_name(struct stz_pool *pool,
                                                            stz_jfr_text *name);

#endif
