file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(sampletrie-cli ${sources})
set_target_properties(sampletrie-cli PROPERTIES OUTPUT_NAME sampletrie
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(sampletrie-cli PRIVATE sampletrie-record sampletrie-view sampletrie-report)

# The command generates its own man page and completions. They are written to share/ in the build
# directory, with the same layout as when installed.
set(formats man bash zsh fish)
set(paths man/man1/sampletrie.1 bash-completion/completions/sampletrie
    zsh/vendor-completions/_sampletrie fish/vendor_completions.d/sampletrie.fish)
foreach(format path IN ZIP_LISTS formats paths)
  set(page ${PROJECT_BINARY_DIR}/share/${path})
  get_filename_component(directory ${page} DIRECTORY)
  file(MAKE_DIRECTORY ${directory})
  add_custom_command(OUTPUT ${page} COMMAND sampletrie-cli help --format ${format} > ${page}
                     DEPENDS sampletrie-cli)
  list(APPEND pages ${page})
endforeach()
add_custom_target(sampletrie-manual ALL DEPENDS ${pages})
