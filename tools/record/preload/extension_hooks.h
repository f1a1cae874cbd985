/* The hooks for the entry points that jemalloc and tcmalloc have besides the standard ones. */
#ifndef STZ_TOOLS_RECORD_PRELOAD_EXTENSION_HOOKS_H
#define STZ_TOOLS_RECORD_PRELOAD_EXTENSION_HOOKS_H

/* Installs the hooks for the allocators that are loaded. No other thread may be running. */
void stz_extension_hooks_init(void);

#endif
