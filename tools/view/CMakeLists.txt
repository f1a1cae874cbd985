# The viewer: the web page, the handlers of its requests, and the HTTP server.
# Only the header of libmicrohttpd is needed at build time; see microhttpd_loader.h.
pkg_check_modules(microhttpd REQUIRED libmicrohttpd>=0.9.71)

file(GLOB page_files CONFIGURE_DEPENDS page/*.js page/*.css page/*.html)
add_custom_command(
  OUTPUT page.c
  COMMAND ${CMAKE_COMMAND} -DPAGE_DIRECTORY=${CMAKE_CURRENT_SOURCE_DIR}/page -DOUTPUT=page.c
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS embed.cmake ${page_files})

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(sampletrie-view STATIC ${sources} ${CMAKE_CURRENT_BINARY_DIR}/page.c)
target_include_directories(sampletrie-view SYSTEM PRIVATE ${microhttpd_INCLUDE_DIRS})
target_link_libraries(sampletrie-view PUBLIC sampletrie-report ${CMAKE_DL_LIBS})
