# The runtime: the thread pool, and the host library that standalone executables are made from.
# Those should need only libc and libm, so everything else is linked statically if it can be.
set(SLUICE_HOST_ARCHIVES "${JANSSON_ARCHIVE}" "${ZLIB_ARCHIVE}" "${UTF8PROC_ARCHIVE}")

file(GLOB core_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/runtime/core/*.c")
file(GLOB_RECURSE host_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/runtime/*.c")
list(REMOVE_ITEM host_sources ${core_sources})
list(FILTER host_sources EXCLUDE REGEX "/(train/mpi|text/absent)\\.c$") # `sluice build` compiles these.
file(GLOB support_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/support/*.c")

# For the sluice command and the tests.
add_library(sluice_core STATIC ${core_sources})
target_link_libraries(sluice_core PUBLIC sluice_settings sluice_sanitizers Threads::Threads)
add_library(sluice_host STATIC ${host_sources})
target_link_libraries(sluice_host PUBLIC sluice_core sluice_support m ${CMAKE_DL_LIBS})
sluice_link_system(sluice_host jansson "${JANSSON_ARCHIVE}")
sluice_link_system(sluice_host z "${ZLIB_ARCHIVE}")
sluice_link_system(sluice_host utf8proc "${UTF8PROC_ARCHIVE}")
target_include_directories(sluice_host SYSTEM PRIVATE "${ONIGURUMA_INCLUDE_DIR}")

# For users' executables: one archive, never sanitized, of which --gc-sections keeps what is used.
# It goes before SLUICE_HOST_ARCHIVES on the linker's command line.
add_library(sluice_runtime STATIC ${core_sources} ${host_sources} ${support_sources})
target_link_libraries(sluice_runtime PUBLIC sluice_settings Threads::Threads ${SLUICE_HOST_ARCHIVES} m
  ${CMAKE_DL_LIBS})
target_include_directories(sluice_runtime SYSTEM PRIVATE "${ONIGURUMA_INCLUDE_DIR}")
target_compile_options(sluice_runtime PRIVATE -ffunction-sections -fdata-sections
  -Os -fno-asynchronous-unwind-tables)
# The loops over whole tensors are worth their size.
set_source_files_properties(runtime/files/convert.c runtime/files/format/csv_cell.c
  runtime/files/format/csv_rows.c runtime/train/gradients.c
  PROPERTIES COMPILE_OPTIONS -O2)
set_source_files_properties(runtime/files/format/pcm.c PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")
sluice_keep_private(sluice_core sluice_host sluice_runtime)
# clang-tidy would read these files once for each of their targets.
set_target_properties(sluice_runtime PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# Nothing links these. They give the files the project's warnings, and a place in compile_commands.json.
if(BUILD_TESTING)
  add_library(sluice_no_tokenizer OBJECT runtime/text/absent.c)
  target_link_libraries(sluice_no_tokenizer PRIVATE sluice_settings)
  find_package(MPI QUIET COMPONENTS C)
endif()
if(MPI_C_FOUND)
  add_library(sluice_mpi OBJECT runtime/train/mpi.c)
  target_link_libraries(sluice_mpi PRIVATE sluice_settings MPI::MPI_C)
endif()
