memprof_module(views
  SOURCES
    layout/layout.cpp
    layout/layout_facts.cpp
    layout/layout_table.cpp
    layout/type_usage.cpp
    page/address_grid.cpp
    page/figures.cpp
    page/latency_bins.cpp
    page/page.cpp
    script/script.cpp
    stacks/code_locations.cpp
    stacks/stack_pool.cpp
    stacks/stacks.cpp
    summary/commentary.cpp
    summary/findings.cpp
    summary/verdict.cpp
    tables/event_reports.cpp
    tables/overview.cpp
    tables/report.cpp
    tables/row_parts.cpp
    tables/row_table.cpp
    tables/screen.cpp
    tables/wait_table.cpp
  USES caveats c2c
  LIBRARIES tsl::robin_map)

# These two are large enough to be built apart.
add_subdirectory(c2c)
add_subdirectory(diff)
