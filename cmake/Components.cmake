# Compiler settings that every target of the project shares.
add_library(sluice_settings INTERFACE)
target_include_directories(sluice_settings INTERFACE "${PROJECT_SOURCE_DIR}")
target_compile_definitions(sluice_settings INTERFACE _XOPEN_SOURCE=700)
target_compile_options(sluice_settings INTERFACE
  -Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
  $<$<BOOL:${SLUICE_WERROR}>:-Werror>)

add_library(sluice_sanitizers INTERFACE)
if(SLUICE_SANITIZE)
  set(flags -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer -g)
  target_compile_options(sluice_sanitizers INTERFACE ${flags})
  target_link_options(sluice_sanitizers INTERFACE ${flags})
endif()
if(SLUICE_FUZZ)
  target_compile_options(sluice_sanitizers INTERFACE -fsanitize=fuzzer-no-link)
endif()

# Links the target with a library of the system. Executables get `archive`, so that they stand alone.
# libsluice gets the shared library of this name, since an archive may not be position-independent.
function(sluice_link_system target name archive)
  find_library(SLUICE_SHARED_${name} ${name} REQUIRED)
  set(shared "${SLUICE_SHARED_${name}}")
  # Python itself needs zlib, so a wheel doesn't bring it.
  if(SLUICE_IS_WHEEL AND NOT name STREQUAL "z")
    sluice_bundle(shared "${shared}" lib${name}-sluice.so)
  endif()
  set(is_shared "$<STREQUAL:$<TARGET_PROPERTY:TYPE>,SHARED_LIBRARY>")
  target_link_libraries(${target} INTERFACE "$<IF:${is_shared},${shared},${archive}>")
endfunction()

# Makes these static libraries fit to be parts of libsluice, which exports none of their symbols.
function(sluice_keep_private)
  set_target_properties(${ARGN} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
endfunction()

# sluice_component(FOLDER LIBRARIES...) builds the sources under FOLDER as sluice_FOLDER.
function(sluice_component folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/${folder}/*.c")
  add_library(sluice_${folder} STATIC ${sources})
  target_link_libraries(sluice_${folder} PUBLIC sluice_settings sluice_sanitizers ${ARGN})
  sluice_keep_private(sluice_${folder})
endfunction()
