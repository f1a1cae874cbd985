/*
 * The field numbers and attribute keys of OTLP profiles, releases 1.8 to 1.11. A field that is
 * named for a string, a mapping or another entry of the dictionary holds its index.
 */
#ifndef STZ_CONVERT_OTLP_FIELDS_H
#define STZ_CONVERT_OTLP_FIELDS_H

enum { STZ_OTLP_DATA_RESOURCE_PROFILES = 1, STZ_OTLP_DATA_DICTIONARY };

/* ResourceProfiles has a resource and scopes. ScopeProfiles has a scope and profiles. */
enum { STZ_OTLP_GROUP_HEADER = 1, STZ_OTLP_GROUP_MEMBERS };
enum { STZ_OTLP_RESOURCE_ATTRIBUTES = 1 };
enum { STZ_OTLP_SCOPE_NAME = 1, STZ_OTLP_SCOPE_ATTRIBUTES = 3 };

enum {
    STZ_OTLP_PROFILE_TYPE = 1,
    STZ_OTLP_PROFILE_SAMPLES,
    STZ_OTLP_PROFILE_TIME, /* before 1.8, a list of locations */
    STZ_OTLP_PROFILE_DURATION,
    STZ_OTLP_PROFILE_PERIOD_TYPE,
    STZ_OTLP_PROFILE_PERIOD,
};

enum { STZ_OTLP_TYPE_NAME = 1, STZ_OTLP_TYPE_UNIT };

/* From 1.10. In 1.8 and 1.9, fields 2 to 4 are the values, the attributes and the link. */
enum {
    STZ_OTLP_SAMPLE_STACK = 1,
    STZ_OTLP_SAMPLE_ATTRIBUTES,
    STZ_OTLP_SAMPLE_LINK,
    STZ_OTLP_SAMPLE_VALUES,
    STZ_OTLP_SAMPLE_TIMES,
};

/* The fields of the dictionary. Entry 0 of each table is empty. */
enum stz_otlp_table {
    STZ_OTLP_MAPPINGS = 1,
    STZ_OTLP_LOCATIONS,
    STZ_OTLP_FUNCTIONS,
    STZ_OTLP_LINKS,
    STZ_OTLP_STRINGS,
    STZ_OTLP_ATTRIBUTES,
    STZ_OTLP_STACKS,
    STZ_OTLP_TABLE_END,
};

enum {
    STZ_OTLP_MAPPING_START = 1,
    STZ_OTLP_MAPPING_LIMIT,
    STZ_OTLP_MAPPING_OFFSET,
    STZ_OTLP_MAPPING_PATH,
    STZ_OTLP_MAPPING_ATTRIBUTES,
};

/* The lines are innermost first. */
enum { STZ_OTLP_LOCATION_MAPPING = 1, STZ_OTLP_LOCATION_ADDRESS, STZ_OTLP_LOCATION_LINES };
enum { STZ_OTLP_LINE_FUNCTION = 1, STZ_OTLP_LINE_NUMBER, STZ_OTLP_LINE_COLUMN };

enum {
    STZ_OTLP_FUNCTION_NAME = 1,
    STZ_OTLP_FUNCTION_SYSTEM_NAME,
    STZ_OTLP_FUNCTION_FILE,
    STZ_OTLP_FUNCTION_LINE,
};

enum { STZ_OTLP_LINK_TRACE = 1, STZ_OTLP_LINK_SPAN };
#define STZ_OTLP_MAX_LINK_ID_SIZE 16   /* bytes */
enum { STZ_OTLP_STACK_LOCATIONS = 1 }; /* leaf first */

/* An attribute in the dictionary, and one in a resource or scope, whose key can be inline. */
enum { STZ_OTLP_ATTRIBUTE_KEY = 1, STZ_OTLP_ATTRIBUTE_VALUE, STZ_OTLP_ATTRIBUTE_UNIT };
enum { STZ_OTLP_PAIR_INLINE_KEY = 1, STZ_OTLP_PAIR_VALUE, STZ_OTLP_PAIR_KEY };

enum {
    STZ_OTLP_VALUE_INLINE_STRING = 1,
    STZ_OTLP_VALUE_BOOLEAN,
    STZ_OTLP_VALUE_INTEGER,
    STZ_OTLP_VALUE_DOUBLE,
    STZ_OTLP_VALUE_STRING = 8,
};

#define STZ_OTLP_KEY_PID "process.pid"
#define STZ_OTLP_KEY_PROCESS_NAME "process.executable.name"
#define STZ_OTLP_KEY_THREAD_ID "thread.id"
#define STZ_OTLP_KEY_THREAD_NAME "thread.name"
#define STZ_OTLP_KEY_CPU "cpu.logical_number"
#define STZ_OTLP_KEY_BUILD_ID "process.executable.build_id.gnu"
/* With a counter, the key of a scope's attribute that holds a note, such as a loss of samples. */
#define STZ_OTLP_KEY_NOTE_PREFIX "sampletrie.note."

#endif
