# Writes assets.cpp, which defines asset() of page.hpp for the list FILES.
set(code "#include <stdexcept>\n#include \"report/web/page.hpp\"\nstd::string_view sanity::report::web::asset(std::string_view name) {\n")
foreach(file IN LISTS FILES)
  cmake_path(GET file FILENAME name)
  file(READ "${file}" text)
  string(APPEND code "if (name == \"${name}\") return R\"sanity_asset(${text})sanity_asset\";\n")
endforeach()
file(WRITE assets.cpp "${code}throw std::invalid_argument(\"web/ has no file \" + std::string(name));\n}\n")
