/* Compiles a tiny language to x86-64, and adds the symbols of the generated code to the capture. */
#ifndef EXAMPLE_COMPILER_H
#define EXAMPLE_COMPILER_H

#include "profiler.h"

enum { CODE_SLOT_SIZE = 4096 };

enum operation { END, COUNT_DOWN, CALL, NEW };

/* Statement i of a function is on source line `line` + 1 + i. */
struct statement {
    enum operation operation;
    uint32_t operand;              /* the loop count for COUNT_DOWN; the class id for NEW */
    const struct function *callee; /* for CALL */
};

struct function {
    const char *name;
    uint32_t line;
    const struct statement *body; /* terminated by END */
    uint8_t *entry;               /* the page that receives its code */
};

/*
 * Compiles `function` to its `entry`, replacing any code there. If `optimized`, its direct calls
 * are inlined. Exits on error.
 */
void compile_function(const struct function *function, bool optimized);

/* The runtime's allocator, which generated code calls. Returns a new object of `class_id`. */
void *allocate_object(enum class_id class_id);

#endif
