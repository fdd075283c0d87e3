memprof_module(counting
  SOURCES
    count.cpp
    counter_plan.cpp
    counters.cpp
    event_descriptors.cpp
    event_listing.cpp
    listing_document.cpp
  USES backend table)
