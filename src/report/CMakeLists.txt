memprof_module(report
  SOURCES
    aggregate.cpp
    analysis.cpp
    commentary.cpp
    distribution.cpp
    event_tables.cpp
    filter.cpp
    group_table.cpp
    listing.cpp
    mark_store.cpp
    ranking.cpp
    report.cpp
    row_table.cpp
    sort_key.cpp
    time_ranges.cpp
  USES access table)
