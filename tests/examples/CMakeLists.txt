# Builds the examples as their READMEs do, but with the project's warnings and sanitizers.
set(example "${PROJECT_SOURCE_DIR}/examples/shakespeare")
set(model "${example}/model.slc"
          -w "${example}/weights.safetensors")
file(GLOB_RECURSE library CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/models/*.slc")

add_custom_command(OUTPUT shakespeare.c shakespeare.h
  COMMAND sluice emit ${model} -e forward --stream T --target native -o shakespeare
  DEPENDS sluice "${example}/model.slc" "${example}/weights.safetensors" ${library}
  VERBATIM)
add_executable(generate "${example}/generate.c" shakespeare.c)
target_include_directories(generate PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(generate PRIVATE sluice_settings sluice_sanitizers m)

add_test(NAME examples/shakespeare
  COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/shakespeare.sh" $<TARGET_FILE:generate>
          $<TARGET_FILE:sluice> ${model})

add_test(NAME examples/training
  COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/training.sh" $<TARGET_FILE:sluice>)

add_test(NAME examples/attention COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/attention.sh")
set_tests_properties(examples/attention PROPERTIES ENVIRONMENT "SLUICE_BUILD=${PROJECT_BINARY_DIR}")

add_test(NAME examples/microcontroller COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/microcontroller.sh")
add_test(NAME examples/keyword_spotter COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/keyword_spotter.sh")
set_tests_properties(examples/microcontroller examples/keyword_spotter PROPERTIES SKIP_RETURN_CODE 77
  ENVIRONMENT "SLUICE_BUILD=${PROJECT_BINARY_DIR}")
set_tests_properties(examples/training examples/microcontroller examples/keyword_spotter
  PROPERTIES LABELS toolchain)

# command/package builds and runs this one from an installed tree.
set(example "${PROJECT_SOURCE_DIR}/examples/cmake_project")
add_custom_command(OUTPUT envelope.c envelope.h
  COMMAND sluice emit "${example}/envelope.slc" -w "gain=${example}/gain.csv" -o envelope
  DEPENDS sluice "${example}/envelope.slc" "${example}/rates.slc" "${example}/gain.csv" ${library}
  VERBATIM)
add_executable(follow "${example}/main.c" envelope.c)
target_include_directories(follow PRIVATE
  "${CMAKE_CURRENT_BINARY_DIR}" "${PROJECT_SOURCE_DIR}/runtime/core")
target_link_libraries(follow PRIVATE sluice_core m)

add_test(NAME examples/sparse COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/sparse.sh")
set_tests_properties(examples/sparse PROPERTIES LABELS toolchain ENVIRONMENT "SLUICE_BUILD=${PROJECT_BINARY_DIR}")

add_executable(import_nam "${PROJECT_SOURCE_DIR}/examples/amplifier/import_nam.c")
target_link_libraries(import_nam PRIVATE sluice_settings sluice_sanitizers "${JANSSON_ARCHIVE}")
add_test(NAME examples/nam_files
  COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/nam_files.sh" $<TARGET_FILE:import_nam>)
add_test(NAME examples/amplifier COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/amplifier.sh")
set_tests_properties(examples/nam_files examples/amplifier PROPERTIES
  ENVIRONMENT "SLUICE_BUILD=${PROJECT_BINARY_DIR}")
set_tests_properties(examples/amplifier PROPERTIES SKIP_RETURN_CODE 77 LABELS toolchain)
