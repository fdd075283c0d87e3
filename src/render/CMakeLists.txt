find_package(ZLIB REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_builder.hpp REQUIRED)

set(page_style ${CMAKE_CURRENT_SOURCE_DIR}/page/page.css)
set(page_scripts elements.js numbers.js tables.js charts.js histogram.js heat_map.js byte_map.js
  cube.js filter.js breakdown.js flame_graph.js source.js main.js)
list(TRANSFORM page_scripts PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/page/)
set(page_files ${CMAKE_CURRENT_BINARY_DIR}/page_files.h)
add_custom_command(OUTPUT ${page_files}
  COMMAND ${CMAKE_COMMAND} -DSTYLE=${page_style} "-DSCRIPTS=${page_scripts}" -DOUTPUT=${page_files}
    -P ${CMAKE_CURRENT_SOURCE_DIR}/html/page_files.cmake
  DEPENDS ${page_style} ${page_scripts} html/page_files.cmake html/page_files.h.in
  VERBATIM)
add_custom_target(memprof_page_files DEPENDS ${page_files})

memprof_module(render USES table LIBRARIES nlohmann_json::nlohmann_json tsl::robin_map ZLIB::ZLIB)
add_dependencies(memprof_render memprof_page_files)
target_include_directories(memprof_render SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_include_directories(memprof_render PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(memprof_render PRIVATE ZLIB_CONST)
