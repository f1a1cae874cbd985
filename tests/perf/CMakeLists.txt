# Tests of the perf.data importer.
foreach(name arm events file fields file_identity tasks jit recordings switches)
  stz_add_command_test(test_${name})
endforeach()
set_tests_properties(perf/test_file perf/test_recordings PROPERTIES LABELS threads)
