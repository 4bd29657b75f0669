# Each script but the shared one is a test of the sluice command, as a user meets it.
file(GLOB scripts CONFIGURE_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/*.sh")
list(FILTER scripts EXCLUDE REGEX "/common\\.sh$")
foreach(script ${scripts})
  get_filename_component(name "${script}" NAME_WE)
  add_test(NAME command/${name} COMMAND bash "${script}")
  set_tests_properties(command/${name} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT
    "SLUICE_BUILD=${PROJECT_BINARY_DIR};CMAKE=${CMAKE_COMMAND};CC=${CMAKE_C_COMPILER}")
endforeach()
set_tests_properties(command/blas command/tree_search command/embedding_memory
  command/package command/sound_files command/stream command/toolchain command/train
  command/train_mpi command/tutorial PROPERTIES LABELS toolchain)
