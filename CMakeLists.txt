cmake_minimum_required(VERSION 3.18)
project(sampletrie VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Offline analysis of sampling profiles")

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" top_level)
option(SAMPLETRIE_TOOLS "Build the command, the recorder and the converters" ${top_level})
option(SAMPLETRIE_TESTS "Build the tests and examples" OFF)
option(SAMPLETRIE_FUZZ "Build the fuzz targets with libFuzzer (clang only)" OFF)
option(SAMPLETRIE_WERROR "Treat warnings as errors" OFF)
set(SAMPLETRIE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(top_level AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()

include(cmake/Compiler.cmake)
include(cmake/Protobuf.cmake)
include(cmake/Core.cmake)

if(SAMPLETRIE_TESTS)
  include(cmake/Testing.cmake)
  enable_testing()
endif()
if(SAMPLETRIE_TOOLS)
  add_subdirectory(tools)
endif()
if(SAMPLETRIE_TESTS)
  add_subdirectory(tests)
endif()
