stz_add_test(text sampletrie-convert)
stz_add_test(stream sampletrie-convert)
stz_add_test(json_reader sampletrie-convert)
stz_add_test(formats sampletrie-convert)
target_compile_definitions(convert_formats PRIVATE
                           CORPUS_DIRECTORY="${PROJECT_SOURCE_DIR}/fuzz/corpus")

add_executable(convert_write_capture write_capture.c)
target_link_libraries(convert_write_capture PRIVATE sampletrie)

foreach(name pprof_difference files folded pprof_import pprof_export)
  stz_add_command_test(${name})
endforeach()
foreach(name v8_profiles chrome_traces source_maps speedscope_import)
  stz_add_command_test(${name})
endforeach()
set_tests_properties(convert/pprof_import convert/pprof_export PROPERTIES LABELS threads)
