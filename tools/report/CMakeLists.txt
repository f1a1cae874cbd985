# Code shared by the command and the viewer: option parsing, sample selection and JSON reports.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(sampletrie-report STATIC ${sources})
target_link_libraries(sampletrie-report PUBLIC sampletrie-convert)
