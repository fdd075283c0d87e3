# Their code must not depend on the build type, nor carry a sanitizer, which the agent declines.
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
foreach(language IN ITEMS C CXX)
  set(CMAKE_${language}_FLAGS "")
  set(CMAKE_${language}_FLAGS_${build_type} "")
endforeach()
set(CMAKE_UNITY_BUILD OFF)
add_compile_options(-O2 -Wall -Wextra -fno-omit-frame-pointer)

add_executable(habits
  delivery_habits.c
  fault_habits.c
  habits.c
  limit_habits.c
  mapping_habits.c
  memory_habits.c
  process_habits.c
  signal_habits.c
  thread_habits.c)
target_compile_definitions(habits PRIVATE _GNU_SOURCE)
target_compile_options(habits PRIVATE -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
# Lazy binding needs more stack than some of its threads have.
target_link_options(habits PRIVATE LINKER:-z,now)
target_link_libraries(habits PRIVATE Threads::Threads ${CMAKE_DL_LIBS} m rt)

add_executable(own_calls own_calls.c)
add_library(own_calls_library SHARED own_calls.c)
# Its main too is the library's.
file(GENERATE OUTPUT nothing.c CONTENT "")
add_executable(links_own_calls ${CMAKE_CURRENT_BINARY_DIR}/nothing.c)
target_link_libraries(links_own_calls PRIVATE own_calls_library)
set_target_properties(links_own_calls PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
add_executable(own_malloc_loader own_malloc_loader.c)
target_link_libraries(own_malloc_loader PRIVATE ${CMAKE_DL_LIBS})
target_link_options(own_malloc_loader PRIVATE
  LINKER:--enable-new-dtags LINKER:-rpath,${CMAKE_CURRENT_BINARY_DIR})
add_library(wrapper MODULE wrapper.c)
add_library(filtering_plugin MODULE filtering_plugin.c)
add_library(bare_filtering_plugin MODULE filtering_plugin.c)
target_link_options(bare_filtering_plugin PRIVATE -nostartfiles)
add_dependencies(habits own_calls links_own_calls own_malloc_loader wrapper filtering_plugin
  bare_filtering_plugin)

foreach(name IN ITEMS generates compiles)
  add_executable(${name} generates.c)
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
  target_compile_options(${name} PRIVATE -fno-optimize-sibling-calls)
  add_dependencies(habits ${name})
endforeach()
target_compile_definitions(compiles PRIVATE IS_COMPILER)
set_target_properties(compiles PROPERTIES ENABLE_EXPORTS ON EXPORT_COMPILE_COMMANDS OFF)

add_executable(counts_in_map counts_in_map.cpp)
add_dependencies(habits counts_in_map)
foreach(name IN ITEMS first second)
  add_library(${name}_plugin MODULE plugin.c)
  target_compile_definitions(${name}_plugin PRIVATE PLUGIN_NAME="${name}")
  add_dependencies(habits ${name}_plugin)
endforeach()
