# The programs that bench/run needs in addition to the command.
foreach(program generate_capture replay ring walk)
  add_executable(bench-${program} programs/${program}.c)
  list(APPEND programs bench-${program})
endforeach()
add_executable(bench-sample-module ${PROJECT_SOURCE_DIR}/tests/native/sample_module.c)
list(APPEND programs bench-sample-module)

foreach(program IN LISTS programs)
  target_link_libraries(${program} PRIVATE sampletrie-convert)
endforeach()
add_custom_target(bench-programs DEPENDS sampletrie-cli ${programs})
