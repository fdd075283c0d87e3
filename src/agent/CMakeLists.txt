# The library that `record` preloads.
if(NOT CMAKE_SIZEOF_VOID_P EQUAL 8 OR NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|aarch64|arm64")
  return()
endif()

# It lives inside other programs, so no build type may give it a sanitizer, coverage or a runtime.
set(CMAKE_CXX_FLAGS "")
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
set(CMAKE_CXX_FLAGS_${build_type} "")

add_library(memprof_agent_options INTERFACE)
target_compile_options(memprof_agent_options INTERFACE
  -O2 -g1 -fPIC -fvisibility=hidden -fvisibility-inlines-hidden -ftls-model=initial-exec
  -fno-exceptions -fno-rtti -fno-threadsafe-statics -fno-stack-protector
  # The program's exceptions and cancellations pass through the agent's frames.
  -fasynchronous-unwind-tables
  -fdata-sections
  -U_FORTIFY_SOURCE -U_GLIBCXX_ASSERTIONS
  $<$<STREQUAL:${CMAKE_SYSTEM_PROCESSOR},aarch64>:-mno-outline-atomics>)
target_include_directories(memprof_agent_options INTERFACE
  ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(memprof_agent_options INTERFACE memprof_warnings)

add_library(memprof_agent MODULE
  exec/environment.cpp
  exec/exec_hooks.cpp
  exec/launch.cpp
  exec/shell_hooks.cpp
  fork.cpp
  lifecycle.cpp
  limits/memory_limits.cpp
  limits/seccomp.cpp
  loader/generated_code.cpp
  loader/loaded_objects.cpp
  loader/loader_hooks.cpp
  loader/program_symbols.cpp
  loader/rebinding.cpp
  runtime/own_memory.cpp
  runtime/own_stack.cpp
  runtime/proc_files.cpp
  session.cpp
  system_hooks.cpp
  thread.cpp
  thread_hooks.cpp
  unwinding/debug_frames.cpp
  unwinding/frame_rules.cpp
  ../unwind/frame_rule.cpp
  ../unwind/frame_section.cpp)
target_compile_definitions(memprof_agent PRIVATE
  MEMPROF_AGENT_FILE_NAME="$<TARGET_FILE_NAME:memprof_agent>" ${agent_stamp})
target_link_libraries(memprof_agent PRIVATE memprof_agent_options)
add_subdirectory(heap)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_subdirectory(probing)
endif()
# Linked as C, so that any use of the C++ runtime fails here. Bound at load, because the lazy
# resolver needs more stack than a small thread has.
set(CMAKE_CXX_IMPLICIT_LINK_LIBRARIES "")
target_link_options(memprof_agent PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  # Large tables are aligned to a line, so small variables then share a page. Each page that is
  # touched costs every process a fault.
  LINKER:--sort-section=alignment
  LINKER:--as-needed LINKER:-z,defs LINKER:-z,now LINKER:-z,nodelete LINKER:-z,noexecstack)
set_target_properties(memprof_agent PROPERTIES
  OUTPUT_NAME memprof-agent
  LINKER_LANGUAGE C
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/memprof)
install(TARGETS memprof_agent LIBRARY DESTINATION ${MEMPROF_LIBRARY_DIR})
add_dependencies(memprof memprof_agent)
