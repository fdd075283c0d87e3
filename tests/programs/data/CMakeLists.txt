# Programs whose data has known names, as COMPILER/NAME for each of gcc and clang that is installed.
# The tests skip what is not built.
add_custom_target(data_programs)
if(CMAKE_CROSSCOMPILING)
  return()
endif()

function(data_program name source)
  foreach(compiler IN ITEMS gcc clang)
    set(driver ${compiler})
    set(standard gnu17)
    if(source MATCHES "cpp$")
      string(REGEX REPLACE "cc$" "" driver ${compiler})
      string(APPEND driver "++")
      set(standard gnu++17)
    endif()
    find_program(DATA_COMPILER_${driver} ${driver})
    if(DATA_COMPILER_${driver})
      set(output ${CMAKE_CURRENT_BINARY_DIR}/${compiler}/${name})
      file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${compiler})
      add_custom_command(OUTPUT ${output}
        COMMAND ${DATA_COMPILER_${driver}} -O2 -g -Wall -Wextra -pthread -std=${standard} -fPIE -pie
          "-DSOURCE_NAME=\"${source}\"" ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${ARGN} -o ${output}
        DEPENDS ${source} truth.h ../known_answer.h
        VERBATIM)
      target_sources(data_programs PRIVATE ${output})
    endif()
  endforeach()
endfunction()

foreach(source IN ITEMS
    array_of_structs.c bss_global.c forked.c freed_elsewhere.c linked_nodes.c make_shared.cpp
    map.cpp memory_resources.cpp other_data.c pools.c reallocated.c reused_address.c shared_header.c
    thread_stack.c trailing_array.c vector.cpp wrapped.c)
  cmake_path(GET source STEM name)
  data_program(${name} ${source})
endforeach()
data_program(unoptimised array_of_structs.c -O0)
data_program(pools_unoptimised pools.c -O0)
data_program(pools_vectorised pools.c -O3 -march=native)
data_program(shared_header_unoptimised shared_header.c -O0)
data_program(late_library late_library.c)
data_program(late_library.so late_library.c -DLIBRARY -fPIC -shared -Wno-unused-command-line-argument)

set(reports_its_stacks -fno-PIE -no-pie -Wl,--wrap=malloc,--wrap=_Znwm)
data_program(allocation_sites allocation_sites.cpp ${reports_its_stacks})
data_program(allocation_sites_unoptimised allocation_sites.cpp -O0 ${reports_its_stacks})

find_library(DATA_JEMALLOC libjemalloc_pic.a)
if(DATA_JEMALLOC)
  foreach(source IN ITEMS forked.c reallocated.c vector.cpp)
    cmake_path(GET source STEM name)
    data_program(${name}_jemalloc ${source} ${DATA_JEMALLOC} -lm)
  endforeach()
  data_program(gold_jemalloc map.cpp ${DATA_JEMALLOC} -lm -fuse-ld=gold)
endif()

function(data_program_of compiler name source)
  find_program(DATA_COMPILER_${compiler} ${compiler} HINTS $ENV{HOME}/.cargo/bin)
  if(DATA_COMPILER_${compiler})
    set(folder ${CMAKE_CURRENT_BINARY_DIR}/${compiler})
    file(MAKE_DIRECTORY ${folder})
    add_custom_command(OUTPUT ${folder}/${name}
      COMMAND ${DATA_COMPILER_${compiler}} -g ${ARGN} ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${name}
      WORKING_DIRECTORY ${folder}
      DEPENDS ${source}
      VERBATIM)
    target_sources(data_programs PRIVATE ${folder}/${name})
  endif()
endfunction()

data_program_of(rustc collections collections.rs -O)
data_program_of(rustc collections_v0 collections.rs -Copt-level=1 -Csymbol-mangling-version=v0)
data_program_of(gfortran allocatables allocatables.F90 -O2 -fno-inline)
