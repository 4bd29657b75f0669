# The label `toolchain` marks the tests that spend their time in other compilers, or in the code
# that those make. CI leaves them out of its run under the sanitizers.
find_library(CMOCKA_LIBRARY cmocka REQUIRED)

# No test uses the user's cache of compiled code. The scripts each have one in their scratch folder,
# and the other tests have none.
set(test_environment "${CMAKE_CURRENT_BINARY_DIR}/environment.cmake")
file(WRITE "${test_environment}" "set(ENV{SLUICE_CACHE} off)\n")

# Every test has a time limit, so that one that hangs can't hold up the rest or fill the disk. This
# wraps CMake's own command, for this folder and those below it. A test may still set another limit.
set(SLUICE_TEST_TIMEOUT 900 CACHE STRING "The seconds after which a test is stopped, and fails")
function(add_test)
  cmake_parse_arguments(PARSE_ARGV 0 test "" NAME "")
  _add_test(NAME ${test_NAME} ${test_UNPARSED_ARGUMENTS})
  set_tests_properties(${test_NAME} PROPERTIES TIMEOUT ${SLUICE_TEST_TIMEOUT})
  set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES "${test_environment}")
endfunction()

# sluice_unit_test(NAME LIBRARIES...) builds and runs the cmocka program unit/NAME.c.
function(sluice_unit_test name)
  string(REPLACE "/" "_" target "test_${name}")
  add_executable(${target} unit/${name}.c)
  target_link_libraries(${target} PRIVATE ${CMOCKA_LIBRARY} ${ARGN})
  add_test(NAME unit/${name} COMMAND ${target} WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
endfunction()
sluice_unit_test(support/support sluice_support m)
foreach(name interpret loop size text verify)
  sluice_unit_test(ir/${name} sluice_ir)
endforeach()

foreach(name convert csv files idx numpy order safetensors threads tokenizer wav)
  sluice_unit_test(runtime/${name} sluice_host)
endforeach()
add_subdirectory(random)

add_library(scalar_kernels STATIC common/scalar_kernels.c)
target_link_libraries(scalar_kernels PUBLIC sluice_passes sluice_codegen ${CMAKE_DL_LIBS})
target_compile_definitions(scalar_kernels PRIVATE SCRATCH_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
sluice_unit_test(passes/arithmetic scalar_kernels)
sluice_unit_test(passes/elementary scalar_kernels)
set_tests_properties(unit/passes/arithmetic unit/passes/elementary PROPERTIES LABELS toolchain)
sluice_unit_test(frontend/slc sluice_compiler)
add_subdirectory(language)
add_subdirectory(unit/codegen)
if(SLUICE_HAS_LLVM)
  sluice_unit_test(codegen/llvm self_check)
endif()
add_subdirectory(processors)
add_subdirectory(command)
add_subdirectory(library)
add_subdirectory(models)
add_subdirectory(reference)
add_subdirectory(examples)
add_subdirectory(passes)
add_subdirectory(gates)
add_subdirectory(imports)
add_subdirectory(generated)
add_subdirectory(fuzz)
if(SLUICE_HAS_ONNX)
  add_subdirectory(onnx)
endif()
