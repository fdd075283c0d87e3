memprof_module(report
  SOURCES
    aggregate.cpp
    analysis.cpp
    code_locations.cpp
    commentary.cpp
    distribution.cpp
    event_tables.cpp
    field_keys.cpp
    filter.cpp
    group_table.cpp
    layout.cpp
    listing.cpp
    mark_store.cpp
    ranking.cpp
    report.cpp
    row_table.cpp
    sort_key.cpp
    stack_export.cpp
    stack_pool.cpp
    stack_sums.cpp
    time_ranges.cpp
  USES access table
  LIBRARIES tsl::robin_map)
