target_sources(memprof_agent PRIVATE
  blocks.cpp
  brief_programs.cpp
  budget.cpp
  deferred.cpp
  followed.cpp
  heap_log.cpp
  hooks/linked_jemalloc.cpp
  hooks/malloc_hooks.cpp
  hooks/mmap_hooks.cpp
  hooks/new_hooks.cpp
  hooks/release_hooks.cpp
  kind_counts.cpp
  log_rings.cpp
  stack_walk.cpp)
# The agent edits its own symbol table, so that must share no page with code.
target_link_options(memprof_agent PRIVATE LINKER:-z,separate-code)
