# The language, warnings and instrumentation of every target.
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
set(warnings -Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes -Wvla
    -Wno-missing-field-initializers)
add_compile_options("$<$<COMPILE_LANGUAGE:C>:${warnings}>")
if(SAMPLETRIE_WERROR)
  add_compile_options(-Werror)
endif()
if(SAMPLETRIE_SANITIZE)
  add_compile_options(-fsanitize=${SAMPLETRIE_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${SAMPLETRIE_SANITIZE})
endif()
if(SAMPLETRIE_COVERAGE)
  add_compile_options(--coverage -fprofile-update=atomic)
  add_link_options(--coverage)
endif()
if(SAMPLETRIE_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

# Internal headers are included by their path from the project's root, which shows their layer.
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
include(GNUInstallDirs)

# stz_publish_library(TARGET EXPORT_NAME)
# Sets the include directories and soname of an installed library, and its name in the CMake package.
function(stz_publish_library target export_name)
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                             $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${export_name} INSTALL_RPATH $ORIGIN
                        VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
endfunction()
