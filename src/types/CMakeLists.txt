memprof_module(types
  SOURCES
    address_type.cpp
    call_types.cpp
    callees.cpp
    claim.cpp
    control_flow.cpp
    debug_index.cpp
    debug_types.cpp
    field_name.cpp
    function.cpp
    function_entries.cpp
    layout_parts.cpp
    locations.cpp
    members.cpp
    merge_removal.cpp
    path.cpp
    placement.cpp
    program.cpp
    result_use.cpp
    site_type.cpp
    strides.cpp
    type_names.cpp
    type_reader.cpp
    unit_index.cpp
    value_graph.cpp
  USES decode symbols
  LIBRARIES PkgConfig::elfutils)
