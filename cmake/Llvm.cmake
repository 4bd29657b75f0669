# Keeps in sluice_codegen either the LLVM back end or the stand-in that says it is missing. Only
# LLVM's headers are needed to build: its library is loaded when it is first used.
option(SLUICE_LLVM "Build the LLVM back end, if LLVM 19 is found" ON)
if(SLUICE_LLVM)
  find_package(LLVM 19.1 CONFIG QUIET)
endif()

get_target_property(codegen_sources sluice_codegen SOURCES)
if(SLUICE_LLVM AND LLVM_FOUND AND TARGET LLVM)
  set(SLUICE_HAS_LLVM TRUE)
  message(STATUS "The LLVM back end uses LLVM ${LLVM_PACKAGE_VERSION}")
  list(FILTER codegen_sources EXCLUDE REGEX "/codegen/llvm/absent\\.c$")
  target_include_directories(sluice_codegen SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
  set(llvm_path "$<TARGET_FILE:LLVM>")
  if(SLUICE_IS_WHEEL)
    set(llvm_path libLLVM-sluice.so) # which is found along the run path
    sluice_bundle_llvm(${llvm_path})
  endif()
  set_source_files_properties(codegen/llvm/library.c PROPERTIES COMPILE_DEFINITIONS
    "LLVM_LIBRARY_PATH=\"${llvm_path}\";LLVM_LIBRARY_NAME=\"$<TARGET_SONAME_FILE_NAME:LLVM>\"")
  target_link_libraries(sluice_codegen PUBLIC ${CMAKE_DL_LIBS} Threads::Threads)
else()
  set(SLUICE_HAS_LLVM FALSE)
  message(STATUS "Building without the LLVM back end, which needs LLVM 19 (llvm-19-dev)")
  list(FILTER codegen_sources EXCLUDE REGEX "/codegen/llvm/[^/]*$")
  list(APPEND codegen_sources "${PROJECT_SOURCE_DIR}/codegen/llvm/absent.c")
endif()
set_target_properties(sluice_codegen PROPERTIES SOURCES "${codegen_sources}")
