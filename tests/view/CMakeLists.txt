foreach(generator generate_capture generate_heap_capture)
  add_executable(view_${generator} ${generator}.c)
  target_link_libraries(view_${generator} PRIVATE sampletrie)
endforeach()

stz_add_command_test(server)
stz_add_command_test(comparison)

# Each exits with 77 where Node, its browser or the packages of scripts/lint-page are missing.
set(environment SAMPLETRIE_BUILD=${PROJECT_BINARY_DIR}
                GENERATE_CAPTURE=$<TARGET_FILE:view_generate_capture>
                GENERATE_HEAP_CAPTURE=$<TARGET_FILE:view_generate_heap_capture>)
foreach(browser chromium firefox)
  foreach(script page selection navigation)
    set(name view/${script}-${browser})
    add_test(NAME ${name}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run-browser-test ${browser} ${script}.js)
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT "${environment}")
  endforeach()
endforeach()
