# C imports and linked functions. Without libclang, all there is to test is the refusal.
function(sluice_import_test name)
  add_test(NAME imports/${name} COMMAND bash ${ARGN} WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set_tests_properties(imports/${name} PROPERTIES ENVIRONMENT
    "SLUICE_BUILD=${PROJECT_BINARY_DIR};CC=${CMAKE_C_COMPILER}")
endfunction()

if(NOT SLUICE_HAS_LIBCLANG)
  sluice_import_test(absent absent.sh)
  return()
endif()

add_executable(test_import_translation translation.c functions.c)
target_link_libraries(test_import_translation PRIVATE ${CMOCKA_LIBRARY} sluice_compiler)
add_test(NAME imports/translation COMMAND test_import_translation
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")

sluice_import_test(errors errors.sh)
sluice_import_test(models models.sh)
if(SLUICE_HAS_FFI)
  sluice_import_test(linking linking.sh)
  set_tests_properties(imports/linking PROPERTIES LABELS toolchain)
  sluice_import_test(manual ../command/manual.sh docs/c-imports.md)
endif()
