# The rules of `cmake --install`, and the Debian package.
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/sampletrie)

# Installs NAME.pc. Its paths are relative to its own directory, so any prefix works at install time.
function(stz_install_pkg_config name description requires private_requires)
  file(RELATIVE_PATH headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(cmake/library.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

install(TARGETS sampletrie-shared EXPORT shared)
install(TARGETS sampletrie EXPORT static)
install(DIRECTORY include/sampletrie TYPE INCLUDE)
install(FILES format/capture.proto DESTINATION ${CMAKE_INSTALL_DATADIR}/sampletrie)
install(FILES LICENSE README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
stz_install_pkg_config(sampletrie "${PROJECT_DESCRIPTION}" "" "libzstd libprotobuf-c")

if(SAMPLETRIE_TOOLS)
  install(TARGETS sampletrie-cli)
  install(TARGETS sampletrie-convert-shared EXPORT shared)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/share/ TYPE DATA)
  stz_install_pkg_config(sampletrie-convert "Importers and exporters for Sampletrie" sampletrie "")
  if(TARGET sampletrie-preload)
    install(TARGETS sampletrie-preload sampletrie-preload-alloc
            LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/sampletrie)
  endif()
endif()

install(EXPORT shared NAMESPACE sampletrie:: DESTINATION ${package_dir})
install(EXPORT static NAMESPACE sampletrie:: DESTINATION ${package_dir})
write_basic_package_version_file(sampletrie-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/sampletrie-config.cmake ${PROJECT_BINARY_DIR}/sampletrie-config-version.cmake
        DESTINATION ${package_dir})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Sampletrie maintainers")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libzstd-dev, libprotobuf-c-dev") # for static linking
if(SAMPLETRIE_TOOLS)
  # `serve` and `record --vm-service` load these at run time.
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libmicrohttpd12 | libmicrohttpd12t64, libcurl4 | libcurl4t64")
endif()
include(CPack)
