# Keeps in sluice_frontend either the reader of C files or the stand-in that says it is missing. Only
# libclang's headers are needed to build: its library is loaded when it is first used.
option(SLUICE_LIBCLANG "Import C files, if libclang 19 is found" ON)
if(SLUICE_LIBCLANG)
  # Clang's own package file comes with the compiler, which isn't needed.
  find_library(SLUICE_CLANG_LIBRARY NAMES clang-19 clang NAMES_PER_DIR NO_DEFAULT_PATH
    PATHS ${LLVM_LIBRARY_DIRS} /usr/lib/llvm-19/lib)
  get_filename_component(clang_folder "${SLUICE_CLANG_LIBRARY}" DIRECTORY)
  find_path(SLUICE_CLANG_HEADERS clang-c/Index.h NO_DEFAULT_PATH PATHS "${clang_folder}/../include")
endif()

get_target_property(frontend_sources sluice_frontend SOURCES)
if(SLUICE_LIBCLANG AND SLUICE_CLANG_LIBRARY AND SLUICE_CLANG_HEADERS)
  set(SLUICE_HAS_LIBCLANG TRUE)
  message(STATUS "C imports use ${SLUICE_CLANG_LIBRARY}")
  list(FILTER frontend_sources EXCLUDE REGEX "/frontend/c/absent\\.c$")
  target_include_directories(sluice_frontend SYSTEM PRIVATE "${SLUICE_CLANG_HEADERS}")
  target_compile_definitions(sluice_frontend PRIVATE
    CLANG_LIBRARY_PATH="${SLUICE_CLANG_LIBRARY}" CLANG_RESOURCE_FOLDER="${clang_folder}/clang/19")
  target_link_libraries(sluice_frontend PUBLIC ${CMAKE_DL_LIBS})
else()
  set(SLUICE_HAS_LIBCLANG FALSE)
  message(STATUS "Building without C imports, which need libclang 19 (libclang-19-dev)")
  list(FILTER frontend_sources EXCLUDE REGEX "/frontend/c/clang/[^/]*$")
endif()
set_target_properties(sluice_frontend PROPERTIES SOURCES "${frontend_sources}")
