# Functions that register tests. A test is named DIRECTORY/NAME.
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET GLOBAL cmocka)

# stz_add_test(NAME [LIBRARY...])
# Builds NAME.c as a cmocka program that is linked with each LIBRARY.
function(stz_add_test name)
  get_filename_component(area ${CMAKE_CURRENT_SOURCE_DIR} NAME)
  add_executable(${area}_${name} ${name}.c)
  target_link_libraries(${area}_${name} PRIVATE ${ARGN} sampletrie PkgConfig::cmocka)
  add_test(NAME ${area}/${name} COMMAND ${area}_${name})
endfunction()

# stz_add_command_test(NAME [VARIANT SUFFIX] [ENVIRONMENT VARIABLE=VALUE...])
# Registers NAME.py, a Python unittest file that runs the command. See tests/support/command.py.
function(stz_add_command_test name)
  get_filename_component(area ${CMAKE_CURRENT_SOURCE_DIR} NAME)
  cmake_parse_arguments(arg "" VARIANT ENVIRONMENT ${ARGN})
  string(JOIN / test_name ${area} ${name} ${arg_VARIANT})
  add_test(NAME ${test_name} COMMAND python3 -B ${PROJECT_SOURCE_DIR}/tests/support/run_unittest.py
           ${CMAKE_CURRENT_SOURCE_DIR}/${name}.py)
  set(environment
      ${arg_ENVIRONMENT}
      PYTHONPATH=${PROJECT_SOURCE_DIR}/tests
      SAMPLETRIE_BUILD=${PROJECT_BINARY_DIR}
      SAMPLETRIE_SANITIZE=${SAMPLETRIE_SANITIZE})
  set_tests_properties(${test_name} PROPERTIES ENVIRONMENT "${environment}" SKIP_RETURN_CODE 77)
endfunction()
