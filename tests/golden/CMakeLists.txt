# make_golden is built only to check that it still compiles against the headers. No test runs it.
foreach(program list_tables make_golden)
  add_executable(${program} ${program}.c)
  target_include_directories(${program} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${program} PRIVATE sampletrie)
endforeach()

stz_add_command_test(version_1)
