# The recorder behind `sampletrie record`, and the libraries that it preloads into programs.
include(GNUInstallDirs)

# The installation directory of the preloaded libraries, relative to the prefix. The command
# searches its own directory, as in a build tree, and then this one by a path relative to itself.
set(STZ_PRELOAD_DIR ${CMAKE_INSTALL_LIBDIR}/sampletrie)
set(STZ_PRELOAD_DIR ${STZ_PRELOAD_DIR} PARENT_SCOPE)
file(RELATIVE_PATH preload_relative_dir ${CMAKE_INSTALL_FULL_BINDIR}
     ${CMAKE_INSTALL_FULL_LIBDIR}/sampletrie)

file(GLOB sources CONFIGURE_DEPENDS *.c vm_service/*.c)
add_library(sampletrie-record STATIC ${sources})
target_link_libraries(sampletrie-record PUBLIC sampletrie-convert ${CMAKE_DL_LIBS})
# Only the header of libcurl is needed at build time; see vm_service/curl_loader.h.
pkg_check_modules(curl REQUIRED libcurl>=7.66)
target_include_directories(sampletrie-record SYSTEM PRIVATE ${curl_INCLUDE_DIRS})
target_compile_definitions(sampletrie-record PRIVATE
  STZ_PRELOAD_RELATIVE_DIR="${preload_relative_dir}"
  STZ_CPU_LIBRARY="libsampletrie-preload.so"
  STZ_ALLOC_LIBRARY="libsampletrie-preload-alloc.so")

include(CheckCSourceCompiles)
check_c_source_compiles([[
  #define _GNU_SOURCE
  #include <dlfcn.h>
  #if !defined(__x86_64__) && !defined(__aarch64__)
  #error
  #endif
  int main(void) { return _dl_find_object(0, 0); }
]] STZ_CAN_PRELOAD)
if(STZ_CAN_PRELOAD)
  add_subdirectory(preload)
  add_dependencies(sampletrie-record sampletrie-preload sampletrie-preload-alloc)
else()
  message(WARNING "`sampletrie record` needs glibc 2.35 on x86-64 or arm64, and will not work")
endif()
