# Combines the HTML, CSS and JavaScript files in PAGE_DIRECTORY into one HTML document, and writes
# it to OUTPUT as a C string. The scripts remain ES modules: an import map resolves each module name
# to a data: URL that contains its source.
cmake_minimum_required(VERSION 3.18)

# Percent-encodes, in `variable`, the characters that are special in a URL, a JSON string or a
# script element. % (0x25) must be first.
function(percent_encode variable)
  foreach(code 25 09 0a 0d 22 23 3c 5c)
    math(EXPR number 0x${code})
    string(ASCII ${number} character)
    string(REPLACE "${character}" "%${code}" ${variable} "${${variable}}")
  endforeach()
  set(${variable} "${${variable}}" PARENT_SCOPE)
endfunction()

file(GLOB module_names RELATIVE ${PAGE_DIRECTORY} ${PAGE_DIRECTORY}/*.js)
set(modules "")
set(separator "")
foreach(name IN LISTS module_names)
  file(READ ${PAGE_DIRECTORY}/${name} source)
  string(APPEND source "//# sourceURL=page/${name}")
  percent_encode(source)
  string(APPEND modules
    "${separator}\n\"page/${name}\": \"data:text/javascript;charset=utf-8,${source}\"")
  set(separator ",")
endforeach()

file(GLOB style_sheets ${PAGE_DIRECTORY}/*.css)
foreach(style_sheet IN LISTS style_sheets)
  file(READ ${style_sheet} rules)
  string(APPEND style "${rules}")
endforeach()

# Substitutes `modules` and `style` into the template.
file(READ ${PAGE_DIRECTORY}/page.html page)
string(CONFIGURE "${page}" page @ONLY)

string(HEX "${page}" bytes)
string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
file(WRITE ${OUTPUT}
  "#include \"tools/view/viewer.h\"\nconst char stz_viewer_page[] = \"${bytes}\";\n")
