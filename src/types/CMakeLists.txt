memprof_module(types
  SOURCES
    debug_types.cpp
    dwarf/function_entries.cpp
    dwarf/type_reader.cpp
    flow/control_flow.cpp
    flow/function.cpp
    flow/phi_removal.cpp
    flow/strides.cpp
    flow/value_graph.cpp
    inference/address_type.cpp
    inference/call_types.cpp
    inference/claim.cpp
    inference/placement.cpp
    inference/program.cpp
    inference/result_use.cpp
    inference/site_type.cpp
    layout/layout_parts.cpp
    layout/path.cpp
  USES decode symbols
  LIBRARIES PkgConfig::elfutils)
target_include_directories(memprof_types PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
