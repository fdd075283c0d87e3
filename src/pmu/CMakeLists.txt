# The files of pmu-events/ become string constants, which nothing touches until they are needed.
set(tables_dir ${PROJECT_SOURCE_DIR}/pmu-events)
file(GLOB_RECURSE table_files CONFIGURE_DEPENDS RELATIVE ${tables_dir}
  ${tables_dir}/*.json ${tables_dir}/*.csv)
set(table_initializers "")
foreach(table IN LISTS table_files)
  file(READ ${tables_dir}/${table} text)
  string(APPEND table_initializers "{\"${table}\", R\"table(${text})table\"},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${tables_dir}/${table})
endforeach()
configure_file(built_in_tables.cpp.in built_in_tables.cpp @ONLY)

memprof_module(pmu
  SOURCES ${CMAKE_CURRENT_BINARY_DIR}/built_in_tables.cpp
  USES host
  LIBRARIES nlohmann_json::nlohmann_json)
