# What `pip install` builds: the usual installed tree, inside the package as sluice/_home. It is to run where
# none of the build's packages are, so lib/sluice also gets the shared libraries that Sluice links or loads.
# This file is read before the targets are made, and cmake/WheelInstall.cmake after.
find_program(SLUICE_PATCHELF patchelf REQUIRED)
set(SLUICE_BUNDLE "${PROJECT_BINARY_DIR}/lib/sluice")
file(MAKE_DIRECTORY "${SLUICE_BUNDLE}")

# Copies a shared library of the system into the bundle as `name`, and sets `result` to the copy's path.
# With a name of its own, the copy is never mistaken for one that another Python package needs.
function(sluice_bundle result library name)
  set(copy "${SLUICE_BUNDLE}/${name}")
  file(REAL_PATH "${library}" library)
  file(COPY_FILE "${library}" "${copy}")
  execute_process(COMMAND "${SLUICE_PATCHELF}" --set-soname "${name}" "${copy}" COMMAND_ERROR_IS_FATAL ANY)
  set(${result} "${copy}" PARENT_SCOPE)
endfunction()

# Links the parts of LLVM that the back end calls, from its archives, into the bundle's `name`. That has less
# than half the size of LLVM's own shared library, and none of its dependencies but zlib and Zstandard.
function(sluice_bundle_llvm name)
  set(families X86 AArch64 ARM ${LLVM_NATIVE_ARCH})
  list(REMOVE_DUPLICATES families)
  execute_process(
    COMMAND "${LLVM_TOOLS_BINARY_DIR}/llvm-config" --link-static --libfiles orcjit passes ${families}
    OUTPUT_VARIABLE archives ERROR_QUIET RESULT_VARIABLE failed)
  if(failed)
    message(WARNING "LLVM's archives aren't installed. The wheel will use the system's LLVM, or its C compiler.")
    return()
  endif()
  separate_arguments(archives UNIX_COMMAND "${archives}")

  set(header "${PROJECT_SOURCE_DIR}/codegen/llvm/library.h")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${header}")
  file(READ "${header}" text)
  string(REGEX MATCHALL "X\\([A-Z][A-Za-z0-9]*\\)" symbols "${text}")
  list(TRANSFORM symbols REPLACE "X\\((.*)\\)" "LLVM\\1")
  foreach(family ${families})
    foreach(part TargetInfo Target TargetMC AsmPrinter AsmParser)
      list(APPEND symbols LLVMInitialize${family}${part})
    endforeach()
  endforeach()
  # Only these are exported, so this LLVM can share a process with another, such as Triton's or Numba's.
  set(exports "${PROJECT_BINARY_DIR}/llvm-exports.txt")
  file(CONFIGURE OUTPUT "${exports}" CONTENT "{ global: ${symbols}; local: *; };\n")
  list(TRANSFORM symbols PREPEND "-Wl,--require-defined=")

  set(compressors -lz)
  if(LLVM_ENABLE_ZSTD)
    find_library(SLUICE_ZSTD NAMES zstd libzstd.so.1 REQUIRED)
    sluice_bundle(zstd "${SLUICE_ZSTD}" libzstd-sluice.so)
    list(APPEND compressors "${zstd}")
  endif()
  add_custom_command(OUTPUT "${SLUICE_BUNDLE}/${name}" DEPENDS "${exports}" ${archives}
    COMMAND "${CMAKE_C_COMPILER}" -shared -s -o "${SLUICE_BUNDLE}/${name}" "-Wl,-soname,${name},-rpath,$ORIGIN"
      "-Wl,--version-script=${exports},--gc-sections,--no-undefined" ${symbols}
      ${archives} ${compressors} -l:libstdc++.a -lm -ldl -pthread
    COMMENT "Linking LLVM" VERBATIM)
  add_custom_target(sluice_llvm ALL DEPENDS "${SLUICE_BUNDLE}/${name}")
endfunction()
