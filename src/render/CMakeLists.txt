find_package(ZLIB REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_builder.hpp REQUIRED)

memprof_module(render
  SOURCES
    csv.cpp
    folded.cpp
    gzip_writer.cpp
    json.cpp
    plain_cell.cpp
    pprof.cpp
    render.cpp
    shorten.cpp
    text.cpp
    text_grid.cpp
  USES table
  LIBRARIES nlohmann_json::nlohmann_json tsl::robin_map ZLIB::ZLIB)
target_include_directories(memprof_render SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_compile_definitions(memprof_render PRIVATE ZLIB_CONST)
