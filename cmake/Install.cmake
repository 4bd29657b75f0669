# The installed tree. Its folders are fixed, since the command, the library and the package find them from their
# own places, and so the tree can be moved.
install(TARGETS sluice RUNTIME DESTINATION bin)
install(TARGETS sluice_library LIBRARY DESTINATION lib)
install(FILES include/sluice.h DESTINATION include)
configure_file(cmake/package/sluice.pc.in package/sluice.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/package/sluice.pc" DESTINATION lib/pkgconfig)
install(DIRECTORY "${PROJECT_BINARY_DIR}/lib/sluice" DESTINATION lib)
install(DIRECTORY models DESTINATION share/sluice)
install(DIRECTORY runtime support DESTINATION share/sluice/include
  FILES_MATCHING PATTERN "*.h" PATTERN "sluice_threads.c" PATTERN "mpi.c" PATTERN "absent.c"
  PATTERN "module.d.mts" PATTERN "module.mjs" REGEX "/device/[^/]*\\.c$")
install(DIRECTORY docs examples DESTINATION share/doc/sluice USE_SOURCE_PERMISSIONS
  PATTERN __pycache__ EXCLUDE)
install(FILES LICENSE DESTINATION share/doc/sluice RENAME copyright) # where Debian looks
install(FILES LICENSE DESTINATION share/doc/sluice)
install(FILES README.md DESTINATION share/doc/sluice OPTIONAL)

# The notices of the libraries that are linked in, where Debian's packages supplied them.
function(sluice_install_notices)
  foreach(package ${ARGN})
    get_filename_component(notice "/usr/share/doc/${package}/copyright" REALPATH)
    install(FILES "${notice}" DESTINATION share/doc/sluice/third-party RENAME ${package} OPTIONAL)
  endforeach()
endfunction()
sluice_install_notices(libffi-dev libjansson-dev libonnx-dev libprotobuf-c-dev libutf8proc-dev zlib1g-dev)

# The command prints these from its own tables of flags.
if(NOT CMAKE_CROSSCOMPILING)
  add_custom_command(TARGET sluice POST_BUILD
    COMMAND sluice --man-page > sluice.1
    COMMAND sluice --bash-completion > sluice.bash
    BYPRODUCTS sluice.1 sluice.bash VERBATIM)
  install(FILES "${PROJECT_BINARY_DIR}/sluice.1" DESTINATION share/man/man1)
  install(FILES "${PROJECT_BINARY_DIR}/sluice.bash" DESTINATION share/bash-completion/completions RENAME sluice)
endif()

# Only Sluice::library holds code for a target, so the package serves a cross-compilation too.
include(CMakePackageConfigHelpers)
write_basic_package_version_file("${PROJECT_BINARY_DIR}/package/SluiceConfigVersion.cmake"
  COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES cmake/package/SluiceConfig.cmake cmake/package/SluiceAddModel.cmake cmake/package/SluiceThreads.cmake
  "${PROJECT_BINARY_DIR}/package/SluiceConfigVersion.cmake" DESTINATION lib/cmake/Sluice)
