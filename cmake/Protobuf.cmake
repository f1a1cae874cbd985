# Code generation with protobuf-c.
pkg_check_modules(protobuf_c REQUIRED IMPORTED_TARGET GLOBAL libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)
set(STZ_GENERATED_DIR ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${STZ_GENERATED_DIR})

# stz_add_proto(TARGET NAME.proto)
# Compiles NAME.proto into TARGET. TARGET and its dependents can then include "NAME.pb-c.h".
function(stz_add_proto target proto)
  get_filename_component(proto ${proto} ABSOLUTE)
  get_filename_component(proto_directory ${proto} DIRECTORY)
  get_filename_component(name ${proto} NAME_WE)
  set(stem ${STZ_GENERATED_DIR}/${name}.pb-c)
  add_custom_command(
    OUTPUT ${stem}.c ${stem}.h
    COMMAND ${PROTOC_C} -I${proto_directory} --c_out=${STZ_GENERATED_DIR} ${proto}
    DEPENDS ${proto})
  set_source_files_properties(${stem}.c PROPERTIES COMPILE_OPTIONS -w)
  target_sources(${target} PRIVATE ${stem}.c ${stem}.h)
  target_include_directories(${target} SYSTEM PUBLIC ${STZ_GENERATED_DIR})
  target_link_libraries(${target} PUBLIC PkgConfig::protobuf_c)
endfunction()
