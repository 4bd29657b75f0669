# Each model here is a test; run.sh says how to write one.
file(GLOB models CONFIGURE_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/*.slc" "${CMAKE_CURRENT_SOURCE_DIR}/*.ir")
foreach(model ${models})
  get_filename_component(name "${model}" NAME_WE)
  add_test(NAME passes/${name} COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/run.sh" "${model}")
  set_tests_properties(passes/${name} PROPERTIES ENVIRONMENT "SLUICE_BUILD=${PROJECT_BINARY_DIR}")
endforeach()

foreach(name growth stream_work)
  add_executable(test_passes_${name} ${name}.c)
  target_link_libraries(test_passes_${name} PRIVATE ${CMOCKA_LIBRARY} sluice_frontend sluice_passes)
  add_test(NAME passes/${name} COMMAND test_passes_${name} WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
endforeach()
