# The installed tree. Its folders are fixed, since the command and the package find them from their
# own places, and so the tree can be moved.
install(TARGETS sluice RUNTIME DESTINATION bin)
install(DIRECTORY "${PROJECT_BINARY_DIR}/lib/sluice" DESTINATION lib)
install(DIRECTORY models DESTINATION share/sluice)
install(DIRECTORY runtime support DESTINATION share/sluice/include
  FILES_MATCHING PATTERN "*.h" PATTERN "sluice_threads.c" PATTERN "mpi.c")
install(DIRECTORY docs DESTINATION share/doc/sluice)
install(FILES LICENSE DESTINATION share/doc/sluice)
install(FILES README.md DESTINATION share/doc/sluice OPTIONAL)

# The package holds no code for the user's target, so it serves a cross-compilation too.
include(CMakePackageConfigHelpers)
write_basic_package_version_file("${PROJECT_BINARY_DIR}/package/SluiceConfigVersion.cmake"
  COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES cmake/package/SluiceConfig.cmake cmake/package/SluiceAddModel.cmake
  "${PROJECT_BINARY_DIR}/package/SluiceConfigVersion.cmake" DESTINATION lib/cmake/Sluice)
