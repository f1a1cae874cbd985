# Defines sampletrie::sampletrie, sampletrie::convert if the tools were built, and
# sampletrie::static where the development files of zstd and protobuf-c are installed.
include(${CMAKE_CURRENT_LIST_DIR}/shared.cmake)

find_package(Threads QUIET)
find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(zstd QUIET IMPORTED_TARGET libzstd)
  pkg_check_modules(protobuf_c QUIET IMPORTED_TARGET libprotobuf-c)
endif()
if(Threads_FOUND AND zstd_FOUND AND protobuf_c_FOUND)
  include(${CMAKE_CURRENT_LIST_DIR}/static.cmake)
endif()
