add_executable(example-first-capture first_capture.c)
target_link_libraries(example-first-capture PRIVATE sampletrie)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_executable(example-jit jit/compiler.c jit/main.c jit/profiler.c)
  target_compile_options(example-jit PRIVATE -fno-omit-frame-pointer)
  target_link_libraries(example-jit PRIVATE sampletrie)
endif()
