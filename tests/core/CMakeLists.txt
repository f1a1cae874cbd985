# An instrumented build is several times slower, so its tests run fewer cases and set no limits.
if(SAMPLETRIE_SANITIZE OR CMAKE_CROSSCOMPILING OR NOT CMAKE_BUILD_TYPE STREQUAL Release)
  add_compile_definitions(INSTRUMENTED=1)
else()
  add_compile_definitions(INSTRUMENTED=0)
endif()

foreach(name containers properties corruption fault_injection file_descriptors limits large_blocks)
  stz_add_test(${name} test-support)
endforeach()
add_test(NAME core/races COMMAND core_fault_injection *race)
set_tests_properties(core/races core/properties PROPERTIES LABELS threads)
target_link_options(core_file_descriptors PRIVATE -Wl,--wrap=write,--wrap=fsync)

add_library(test-fake-vm STATIC fake_vm.c)
target_link_libraries(test-fake-vm PUBLIC test-support PkgConfig::cmocka)
foreach(name vm_ported_tests vm_features vm_defects merging display_names invalid_calls)
  stz_add_test(${name} test-fake-vm)
endforeach()

stz_add_command_test(documented_limits)
if(SAMPLETRIE_TOOLS)
  stz_add_command_test(damaged_commands)
endif()
