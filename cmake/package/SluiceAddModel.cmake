# sluice_add_model(target MODEL file ...) makes a static library of a model, whose header is on the
# include path of whatever links it. See share/doc/sluice/docs/cmake.md.
cmake_policy(VERSION 3.20)

# Appends FLAG and a value to the caller's `flags`, for each value that follows.
function(_sluice_add_flag flag)
  foreach(value IN LISTS ARGN)
    list(APPEND flags "${flag}" "${value}")
  endforeach()
  set(flags "${flags}" PARENT_SCOPE)
endfunction()

# Sets the variable `result` to an absolute spelling of the path that CMake's lists and every build
# tool can hold. A folder whose name they can't is reached through a link in `links`.
function(_sluice_plain_path result path links)
  cmake_path(ABSOLUTE_PATH path NORMALIZE)
  if(path MATCHES "[][\n\r\t;:|=\\\"'`*?<>^&#$]" AND NOT CMAKE_HOST_WIN32)
    set(name "")
    if(NOT IS_DIRECTORY "${path}")
      cmake_path(GET path FILENAME name)
      cmake_path(GET path PARENT_PATH path)
    endif()
    string(MD5 link "${path}")
    file(MAKE_DIRECTORY "${links}")
    file(CREATE_LINK "${path}" "${links}/${link}" SYMBOLIC)
    set(path "${links}/${link}/${name}")
  endif()
  set(${result} "${path}" PARENT_SCOPE)
endfunction()

# Sets `result` to the target that suits the toolchain, or to nothing for `portable`.
function(_sluice_default_target result backend)
  set(target "")
  if(MSVC AND NOT backend STREQUAL "llvm")
    if(CMAKE_C_COMPILER_ARCHITECTURE_ID STREQUAL "x64")
      set(target msvc)
    endif()
  elseif(APPLE AND NOT backend STREQUAL "llvm")
    # One source serves every architecture of a universal binary.
  elseif(CMAKE_CROSSCOMPILING)
    set(target generic)
    if(CMAKE_C_FLAGS MATCHES "-mcpu=cortex-m(52|55|85)( |$)" AND CMAKE_C_FLAGS MATCHES "-mfloat-abi=hard")
      set(target helium)
    elseif(CMAKE_C_FLAGS MATCHES "-mcpu=cortex-m(4|7|33)( |$)")
      set(target cortex-m4)
    elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
      set(target x86-64)
    elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
      set(target aarch64)
    elseif(NOT CMAKE_SYSTEM_NAME STREQUAL "Generic" AND NOT backend STREQUAL "llvm")
      set(target "") # The toolchain hasn't said which processor it is for.
    endif()
  endif()
  set(${result} "${target}" PARENT_SCOPE)
endfunction()

function(sluice_add_model target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "MODEL;PREFIX;STREAM;TARGET;BACKEND"
    "WEIGHTS;ENTRIES;DEFINES;DIMS;INCLUDE_DIRS;OPTIONS")
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "sluice_add_model: unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  if(NOT DEFINED arg_MODEL)
    message(FATAL_ERROR "sluice_add_model: MODEL is required")
  endif()
  foreach(keyword PREFIX STREAM TARGET BACKEND WEIGHTS)
    if(keyword IN_LIST arg_KEYWORDS_MISSING_VALUES)
      message(FATAL_ERROR "sluice_add_model: ${keyword} needs a value")
    endif()
  endforeach()
  if(NOT DEFINED arg_PREFIX)
    string(MAKE_C_IDENTIFIER "${target}" arg_PREFIX)
  endif()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.sluice")
  set(stem "${folder}/${arg_PREFIX}")
  if(NOT DEFINED arg_BACKEND OR arg_BACKEND STREQUAL "c")
    set(code "${stem}.c")
    set(flags --to c)
  elseif(arg_BACKEND STREQUAL "llvm")
    set(code "${stem}.o")
    set(flags --to obj)
    _sluice_add_flag(--triple ${CMAKE_C_COMPILER_TARGET})
  else()
    message(FATAL_ERROR "sluice_add_model: BACKEND is c or llvm, not '${arg_BACKEND}'")
  endif()

  if(NOT DEFINED arg_TARGET)
    _sluice_default_target(arg_TARGET "${arg_BACKEND}")
  endif()
  if(CMAKE_C_COMPILER_ID STREQUAL "MSVC" AND NOT arg_BACKEND STREQUAL "llvm")
    list(APPEND flags --inline-weights) # It has no assembler to include a file of weights.
  endif()
  _sluice_add_flag(--target ${arg_TARGET})
  _sluice_add_flag(--stream ${arg_STREAM})
  _sluice_add_flag(--entry ${arg_ENTRIES})
  _sluice_add_flag(--define ${arg_DEFINES})
  _sluice_add_flag(--dim ${arg_DIMS})

  # Relative paths are from the caller's source folder. The files that are named here are listed as
  # dependencies too, so that another rule may make them.
  _sluice_plain_path(model "${arg_MODEL}" "${folder}")
  set(inputs "${model}")
  foreach(path IN LISTS arg_INCLUDE_DIRS)
    _sluice_plain_path(path "${path}" "${folder}")
    list(APPEND flags --include "${path}")
  endforeach()
  foreach(weights IN LISTS arg_WEIGHTS)
    string(REGEX MATCH "^([^=/]+=)?(.*)$" weights "${weights}")
    _sluice_plain_path(path "${CMAKE_MATCH_2}" "${folder}")
    list(APPEND flags --weights "${CMAKE_MATCH_1}${path}")
    if(NOT IS_DIRECTORY "${path}")
      list(APPEND inputs "${path}")
    endif()
  endforeach()

  # With Makefiles, CMake adds each new dependency file to its summary of the old ones. A file that
  # was once imported and is now gone would then remake the model on every build.
  set(forget "")
  if(CMAKE_GENERATOR MATCHES "Makefiles")
    set(forget COMMAND "${CMAKE_COMMAND}" -E rm -f
      "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.dir/compiler_depend.internal")
  endif()

  cmake_path(GET model FILENAME name)
  set(sluice "$<TARGET_FILE:Sluice::sluice>")
  add_custom_command(OUTPUT "${code}" "${stem}.h"
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${folder}"
    COMMAND "${sluice}" emit "${model}" --output "${code}" --depfile "${stem}.d" ${flags} ${arg_OPTIONS}
    ${forget}
    DEPENDS "${sluice}" ${inputs}
    DEPFILE "${stem}.d"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Compiling the model ${name}"
    VERBATIM)

  add_library(${target} STATIC "${code}" "${stem}.h")
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${folder}>")
  # Only large weights get a file, so it can't be an output: Ninja would go on trying to make it.
  set_target_properties(${target} PROPERTIES
    LINKER_LANGUAGE C POSITION_INDEPENDENT_CODE "${UNIX}" ADDITIONAL_CLEAN_FILES "${code}.weights")
  if(MSVC) # Its default dialect has no `restrict`.
    set_target_properties(${target} PROPERTIES C_STANDARD 11)
  endif()
  # Unoptimised kernels are too slow even for a debug build.
  set_source_files_properties("${code}" PROPERTIES
    COMPILE_OPTIONS $<$<C_COMPILER_ID:GNU,Clang,AppleClang>:-O2>)
  target_link_libraries(${target} PRIVATE $<$<NOT:$<PLATFORM_ID:Windows>>:m>)
endfunction()
