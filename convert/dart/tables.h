/* The "functions" and "_codes" arrays of a CpuSamples response. Samples refer to them by index. */
#ifndef STZ_CONVERT_DART_TABLES_H
#define STZ_CONVERT_DART_TABLES_H

#include "convert/json/json_reader.h"
#include "util/map.h"

/* An entry of "functions". */
struct stz_dart_function {
    const char *name;    /* qualified by its owners, such as "Cart.add" */
    const char *vm_name; /* the VM's internal name, such as "get:length"; NULL if it is the same */
    uint32_t identity;   /* an index in `identities`; entries that share it are one function */
    uint32_t url;        /* an index in `urls` */
    uint32_t line, column; /* of its declaration; 0 if unknown */
    uint32_t kind;         /* stz_code_kind */
    bool is_tag;           /* it represents a VM tag, not a frame */
    bool has_ticks;        /* the VM counted samples for it */
};

/* An entry of "_codes". */
struct stz_dart_code {
    const char *name;
    uint32_t owner; /* the identity of its function, or STZ_NO_INDEX */
    uint32_t kind;  /* stz_code_kind */
    bool is_optimized;
    bool has_ticks; /* the VM counted samples for it */
};

struct stz_dart_tables {
    struct stz_pool pool;
    STZ_VECTOR(struct stz_dart_function) functions;
    STZ_VECTOR(struct stz_dart_code) codes;
    bool has_functions, has_codes; /* the array has been read completely */
    /* Strings with their NULs. An identity is a function's "id", or its name if it has none. */
    struct stz_map identities, urls;
};

/* Initializes `tables` as empty. */
void stz_dart_tables_init(struct stz_dart_tables *tables);

/* Frees the memory of `tables`. */
void stz_dart_tables_deinit(struct stz_dart_tables *tables);

/* Appends the "functions" array at `json` to `tables`. Any error is set on `json`. */
void stz_dart_tables_read_functions(struct stz_json_reader *json, struct stz_dart_tables *tables);

/* Appends the "_codes" array at `json` to `tables`. Any error is set on `json`. */
void stz_dart_tables_read_codes(struct stz_json_reader *json, struct stz_dart_tables *tables);

#endif
