stz_add_command_test(pages)
