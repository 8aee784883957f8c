# Every style, script and piece of HTML in this folder is compiled into the library, with Chart.js.
file(GLOB assets CONFIGURE_DEPENDS *.css *.html *.js)
if(SANITY_HAS_PAGES)
  list(APPEND assets ${SANITY_CHART_JS})
endif()
add_custom_command(OUTPUT assets.cpp DEPENDS ${assets} embed.cmake VERBATIM
                   COMMAND ${CMAKE_COMMAND} "-DFILES=${assets}" -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake)

sanity_library(sanity_web page.cpp ${CMAKE_CURRENT_BINARY_DIR}/assets.cpp)
target_compile_definitions(sanity_web PRIVATE SANITY_HAS_PAGES=$<BOOL:${SANITY_HAS_PAGES}>)
set_target_properties(sanity_web PROPERTIES UNITY_BUILD OFF)
target_compile_options(sanity_web PRIVATE -Wno-overlength-strings -Wno-trigraphs)
