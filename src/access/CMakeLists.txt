memprof_module(access
  SOURCES
    attribution.cpp
    event_kinds.cpp
    field_catalog.cpp
    field_resolver.cpp
    history.cpp
    module.cpp
    name_pool.cpp
    object_catalog.cpp
    object_resolver.cpp
    page_index.cpp
    profile.cpp
    resolver.cpp
    spe_reader.cpp
  USES decode perfdata symbols timeline types)
