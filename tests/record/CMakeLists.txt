# Tests of `sampletrie record`. They compile the sources in programs/ themselves.

# Registers test_NAME.py once for each of the back ends in the remaining arguments. Under root, each
# also runs as an unprivileged user.
function(add_recorder_test name)
  execute_process(COMMAND id -u OUTPUT_VARIABLE user_id OUTPUT_STRIP_TRAILING_WHITESPACE)
  foreach(backend IN LISTS ARGN)
    stz_add_command_test(test_${name} VARIANT ${backend} ENVIRONMENT SAMPLETRIE_BACKEND=${backend})
    set(tests record/test_${name}/${backend})
    if(user_id EQUAL 0)
      stz_add_command_test(test_${name} VARIANT ${backend}-unprivileged
                           ENVIRONMENT SAMPLETRIE_BACKEND=${backend} SAMPLETRIE_UNPRIVILEGED=1)
      list(APPEND tests record/test_${name}/${backend}-unprivileged)
    endif()
    # These compare fractions of time, which concurrent tests would distort.
    if(name MATCHES "^(cpu|perf_backend)$")
      set_tests_properties(${tests} PROPERTIES RUN_SERIAL ON)
    endif()
  endforeach()
endfunction()

if(TARGET sampletrie-preload)
  foreach(name cpu allocations changed_files heap_diff termination transparency real_programs
          command jit)
    add_recorder_test(${name} signal perf)
  endforeach()
  add_recorder_test(perf_backend perf)
  foreach(name allocators signal_attribution signal_isolation)
    add_recorder_test(${name} signal)
  endforeach()
endif()
