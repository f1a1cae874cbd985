add_library(buffers_fixture STATIC fixture.c)
target_link_libraries(buffers_fixture PUBLIC sampletrie PkgConfig::cmocka)

stz_add_test(slots buffers_fixture)
stz_add_test(stack_walk)
stz_add_test(threads buffers_fixture)
set_tests_properties(buffers/threads PROPERTIES LABELS threads)

# Links the static library without zstd and protobuf-c, so it builds only if producers need neither.
add_executable(buffers_producer_linkage producer_linkage.c)
add_dependencies(buffers_producer_linkage sampletrie)
target_link_libraries(buffers_producer_linkage PRIVATE $<TARGET_FILE:sampletrie> PkgConfig::cmocka)
add_test(NAME buffers/producer_linkage COMMAND buffers_producer_linkage)

if(TARGET example-jit)
  stz_add_test(examples buffers_fixture)
  add_dependencies(buffers_examples example-jit example-first-capture)
  target_compile_definitions(buffers_examples PRIVATE JIT="$<TARGET_FILE:example-jit>"
                             FIRST_CAPTURE="$<TARGET_FILE:example-first-capture>")
endif()
