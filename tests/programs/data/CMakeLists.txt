# Programs whose data has known names, as COMPILER/NAME for each of gcc and clang that is installed.
# The tests skip what is not built.
add_custom_target(data_programs)
if(CMAKE_CROSSCOMPILING)
  return()
endif()

function(data_program name source)
  foreach(compiler IN ITEMS gcc clang)
    set(driver ${compiler})
    if(source MATCHES "cpp$")
      string(REGEX REPLACE "cc$" "" driver ${compiler})
      string(APPEND driver "++")
    endif()
    find_program(DATA_COMPILER_${driver} ${driver})
    if(DATA_COMPILER_${driver})
      set(output ${CMAKE_CURRENT_BINARY_DIR}/${compiler}/${name})
      file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${compiler})
      add_custom_command(OUTPUT ${output}
        COMMAND ${DATA_COMPILER_${driver}} -O2 -g -Wall -Wextra -pthread -fPIE -pie ${ARGN}
          "-DSOURCE_NAME=\"${source}\"" ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${output}
        DEPENDS ${source} truth.h ../known_answer.h
        VERBATIM)
      target_sources(data_programs PRIVATE ${output})
    endif()
  endforeach()
endfunction()

foreach(source IN ITEMS
    array_of_structs.c bss_global.c forked.c freed_elsewhere.c linked_nodes.c make_shared.cpp
    map.cpp other_data.c reallocated.c reused_address.c thread_stack.c vector.cpp wrapped.c)
  cmake_path(GET source STEM name)
  data_program(${name} ${source})
endforeach()
data_program(unoptimised array_of_structs.c -O0)
data_program(late_library late_library.c)
data_program(late_library.so late_library.c -DLIBRARY -fPIC -shared -Wno-unused-command-line-argument)

set(reports_its_stacks -fno-PIE -no-pie -Wl,--wrap=malloc,--wrap=_Znwm)
data_program(allocation_sites allocation_sites.cpp ${reports_its_stacks})
data_program(allocation_sites_unoptimised allocation_sites.cpp -O0 ${reports_its_stacks})
