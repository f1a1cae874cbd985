# The programs, and the libraries that only they link.
foreach(directory report record view cli)
  add_subdirectory(${directory})
endforeach()
