# Every NAME.c is a target, fuzz_NAME, with its seeds in corpus/NAME. Without libFuzzer it is a test
# that replays them.
if(NOT TARGET test-support)
  add_subdirectory(../tests/support test-support)
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(fuzz_${name} ${source})
  target_compile_options(fuzz_${name} PRIVATE -include ${CMAKE_CURRENT_SOURCE_DIR}/support/target.h)
  target_link_libraries(fuzz_${name} PRIVATE sampletrie-convert test-support)
  if(SAMPLETRIE_FUZZ)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(fuzz_${name} PRIVATE support/replay.c)
    add_test(NAME fuzz/${name} COMMAND fuzz_${name} ${CMAKE_CURRENT_SOURCE_DIR}/corpus/${name})
  endif()
endforeach()
target_sources(fuzz_command_text PRIVATE ../tools/cli/terminal/name_elision.c ../tools/cli/terminal/terminal.c
               ../tools/cli/terminal/number_format.c)
target_link_libraries(fuzz_command_text PRIVATE sampletrie-report)
