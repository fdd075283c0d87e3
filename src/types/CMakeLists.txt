memprof_module(types
  SOURCES
    claim.cpp
    debug_types.cpp
    field_name.cpp
    path.cpp
  USES decode symbols
  LIBRARIES PkgConfig::elfutils)
