add_executable(write_capture write_capture.c)
target_link_libraries(write_capture PRIVATE sampletrie)

stz_add_test(diff_trie sampletrie-report)
foreach(name diff diff_gate files filters reports signed_weights source_files terminal usage)
  stz_add_command_test(${name})
endforeach()
stz_add_command_test(csv_tables)
