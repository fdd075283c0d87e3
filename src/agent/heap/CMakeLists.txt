target_sources(memprof_agent PRIVATE
  blocks.cpp
  brief_programs.cpp
  budget.cpp
  deferred.cpp
  followed.cpp
  heap_log.cpp
  kind_counts.cpp
  linked_jemalloc.cpp
  log_rings.cpp
  malloc_hooks.cpp
  mmap_hooks.cpp
  new_hooks.cpp
  release_hooks.cpp
  stack_walk.cpp)
# The agent edits its own symbol table, so that must share no page with code.
target_link_options(memprof_agent PRIVATE LINKER:-z,separate-code)
