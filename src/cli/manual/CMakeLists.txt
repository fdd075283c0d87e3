set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS completion.bash)
file(READ completion.bash completion_script)
configure_file(completion_script.h.in completion_script.h @ONLY)

add_executable(memprof_manual bash_completion.cpp command_reference.cpp main.cpp man_page.cpp)
target_include_directories(memprof_manual PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(memprof_manual PRIVATE memprof_cli memprof_warnings)

set(folder ${PROJECT_BINARY_DIR}/manual)
add_custom_command(OUTPUT ${folder}/memprof.1 ${folder}/memprof.bash ${folder}/commands.md
  COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
  COMMAND memprof_manual ${folder}
  DEPENDS memprof_manual
  COMMENT "Writing the man page and the completions")
add_custom_target(manual ALL DEPENDS ${folder}/memprof.1)

install(FILES ${folder}/memprof.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${folder}/memprof.bash RENAME memprof
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
