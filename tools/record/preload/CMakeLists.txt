# The preloaded libraries. They run inside profiled programs, which have no sanitizer runtime, so
# they are never built with sanitizers or gcov.
foreach(property COMPILE_OPTIONS LINK_OPTIONS)
  get_directory_property(options ${property})
  list(FILTER options EXCLUDE REGEX "sanitize|coverage|profile-update")
  set_directory_properties(PROPERTIES ${property} "${options}")
endforeach()
add_compile_options(-O2 -fno-omit-frame-pointer -fasynchronous-unwind-tables -fno-plt
                    -ffunction-sections)

add_library(sampletrie-preload-common OBJECT
  cpu_sampler.c dynamic_symbols.c eh_apply.c eh_find.c environment.c event_sender.c exec_hooks.c
  loader_hooks.c modules.c process_image.c seccomp_filter.c shell_hooks.c signal_hooks.c stack.c
  system_call_hooks.c thread_hooks.c thread_table.c unwind.c workspace.c
  ${PROJECT_SOURCE_DIR}/writer/buffer/buffer.c ${PROJECT_SOURCE_DIR}/writer/buffer/stack_walk.c)

# Only the library for --alloc hooks the allocator, so CPU profiling adds no cost to malloc.
add_library(sampletrie-preload MODULE)
add_library(sampletrie-preload-alloc MODULE
  allocation_sampler.c extension_hooks.c live_allocations.c malloc_hooks.c operator_hooks.c
  shadow_memory.c)
target_link_libraries(sampletrie-preload-alloc PRIVATE m)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
foreach(library sampletrie-preload sampletrie-preload-alloc)
  target_link_libraries(${library} PRIVATE sampletrie-preload-common)
  target_link_options(${library} PRIVATE
    LINKER:-z,initfirst,-z,now,-z,defs,--gc-sections,-Bsymbolic-functions
    LINKER:--version-script=${exports})
  set_target_properties(${library} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                        LINK_DEPENDS ${exports})
endforeach()
