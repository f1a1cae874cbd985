stz_add_module(convert-json PkgConfig::yajl)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  # Without this flag, a write prefetch compiles to a read prefetch.
  target_compile_options(stz-convert-json PRIVATE -mprfchw)
endif()
