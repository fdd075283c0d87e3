# Programs whose memory behaviour is known. Their code must not depend on the build type, nor carry
# a sanitizer's extra accesses.
set(CMAKE_C_FLAGS "")
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
set(CMAKE_C_FLAGS_${build_type} "")

# By default an atomic on arm64 is a call, which would move the time out of the hot function.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  add_compile_options(-mno-outline-atomics)
endif()

add_custom_target(test_programs)
foreach(program IN ITEMS
    access_patterns chase gather interpreter late_calls libc_tour load_and_store moved_block
    neighbours sharing struct_habits thread_local twin_loops twin_scans)
  add_executable(${program} ${program}.c)
  target_compile_options(${program} PRIVATE -O2 -g -Wall -Wextra)
  target_link_libraries(${program} PRIVATE Threads::Threads)
  add_dependencies(test_programs ${program})
endforeach()
target_compile_options(late_calls PRIVATE -fno-omit-frame-pointer)
target_link_libraries(libc_tour PRIVATE m)

add_executable(without_perf without_perf.c)
add_dependencies(test_programs without_perf)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_executable(static_exit static_exit.c)
  target_link_options(static_exit PRIVATE -static -nostdlib)
  add_dependencies(test_programs static_exit)
endif()

add_subdirectory(data)
