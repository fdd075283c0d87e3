memprof_module(query
  SOURCES
    analysis.cpp
    filter.cpp
    grouping/aggregate.cpp
    grouping/burst_counter.cpp
    grouping/distribution.cpp
    grouping/event_tables.cpp
    grouping/group_table.cpp
    grouping/histogram_store.cpp
    grouping/ranking.cpp
    keys/field_keys.cpp
    keys/key_words.cpp
    keys/sort_key.cpp
    query.cpp
    time_ranges.cpp
    unmatched_values.cpp
  USES access table
  LIBRARIES tsl::robin_map)
