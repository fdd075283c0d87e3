install(FILES ${PROJECT_SOURCE_DIR}/README.md TYPE DOC)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC RENAME copyright)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC USE_SOURCE_PERMISSIONS)

set(CPACK_PACKAGE_CONTACT "The memprof maintainers")
set(CPACK_PACKAGE_DESCRIPTION "\
memprof shows which code and which data wait on memory, at what cache level,
and which threads fight over a cache line. It samples with Intel load latency,
AMD IBS, Arm SPE or Power, and also works where there is no PMU. It writes
perf.data, and reads the files that perf writes.")
set(CPACK_STRIP_FILES ON)

if(MEMPROF_TARBALL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SYSTEM_NAME linux-${CMAKE_SYSTEM_PROCESSOR})

  # Debian 12's C++ runtime needs glibc 2.36 for std::random_device, so only the functions that
  # memprof uses are linked in.
  target_link_options(memprof PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections)
  # Other libraries are carried as they are, so that a user can replace those under the LGPL. An
  # RPATH, unlike a RUNPATH, also holds for the libraries that they need, and comes before
  # LD_LIBRARY_PATH. The agent has neither, and no recorded program inherits one.
  target_link_options(memprof PRIVATE LINKER:--disable-new-dtags)
  set_target_properties(memprof PROPERTIES INSTALL_RPATH $ORIGIN/../lib/memprof)
  install(CODE "
    set(program [[$<TARGET_FILE:memprof>]])
    set(objdump [[${CMAKE_OBJDUMP}]])
    set(compiler [[${CMAKE_CXX_COMPILER}]])
    set(package_list [[${PROJECT_SOURCE_DIR}/.ci/packages]])
    set(folder \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}\")
    set(library_folder \"\${folder}/${MEMPROF_LIBRARY_DIR}\")
    set(licence_folder \"\${folder}/${CMAKE_INSTALL_DOCDIR}/licences\")
    set(oldest_glibc 2.35)")
  install(SCRIPT carry_libraries.cmake SCRIPT check_portable.cmake)
else()
  set(CPACK_GENERATOR DEB)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION devel)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS libdebuginfod1)
endif()
include(CPack)
