# stz_add_module(NAME [DEPENDENCY...])
# Compiles every .c file of the current directory into the OBJECT library stz-NAME. Each DEPENDENCY
# supplies compile flags and generated headers.
function(stz_add_module name)
  file(GLOB sources CONFIGURE_DEPENDS *.c)
  add_library(stz-${name} OBJECT ${sources})
  target_link_libraries(stz-${name} PRIVATE ${ARGN})
endfunction()

# stz_collect_objects(VARIABLE [DIRECTORY...])
# Adds each DIRECTORY, which must call stz_add_module, to the build. Stores the object files of
# their modules in VARIABLE.
function(stz_collect_objects variable)
  set(objects "")
  foreach(directory IN LISTS ARGN)
    add_subdirectory(${directory})
    get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
    list(TRANSFORM targets REPLACE ".+" "$<TARGET_OBJECTS:\\0>")
    list(APPEND objects ${targets})
  endforeach()
  set(${variable} ${objects} PARENT_SCOPE)
endfunction()
