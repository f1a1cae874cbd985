# Random captures and the naive model, for tests and fuzz targets alike.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(test-support STATIC ${sources})
target_link_libraries(test-support PUBLIC sampletrie)
