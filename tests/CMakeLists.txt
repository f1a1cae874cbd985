# Each area has a directory. core_areas are those that need only libsampletrie.
set(core_areas support core buffers)

file(GLOB lists CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
foreach(list IN LISTS lists)
  get_filename_component(area ${list} DIRECTORY)
  if(SAMPLETRIE_TOOLS OR area IN_LIST core_areas)
    add_subdirectory(${area})
  endif()
endforeach()
