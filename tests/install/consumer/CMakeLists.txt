# A project that uses Sampletrie: from the git REPOSITORY if that is set, otherwise as installed.
cmake_minimum_required(VERSION 3.18)
project(consumer C CXX)

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(sampletrie GIT_REPOSITORY ${REPOSITORY} GIT_TAG ${REVISION})
  FetchContent_MakeAvailable(sampletrie)
else()
  find_package(sampletrie 0.1 REQUIRED)
  add_executable(convert convert.cc)
  target_link_libraries(convert PRIVATE sampletrie::convert)
endif()

add_executable(count count.c)
target_link_libraries(count PRIVATE sampletrie::sampletrie)
add_executable(count-static count.c)
target_link_libraries(count-static PRIVATE sampletrie::static)
