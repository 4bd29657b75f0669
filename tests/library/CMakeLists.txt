# libsluice, through sluice.h alone.
add_executable(test_library api.c)
target_link_libraries(test_library PRIVATE
  sluice_library sluice_settings sluice_sanitizers ${CMOCKA_LIBRARY} Threads::Threads)
target_compile_definitions(test_library PRIVATE $<$<BOOL:${SLUICE_HAS_LLVM}>:HAS_LLVM>)
add_test(NAME library/api COMMAND test_library)

add_executable(library_client client.c)
target_link_libraries(library_client PRIVATE sluice_library sluice_settings sluice_sanitizers)

foreach(name installed same_as_command)
  add_test(NAME library/${name} COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/${name}.sh")
  set_tests_properties(library/${name} PROPERTIES ENVIRONMENT
    "SLUICE_BUILD=${PROJECT_BINARY_DIR};CMAKE=${CMAKE_COMMAND};CC=${CMAKE_C_COMPILER}")
endforeach()
set_tests_properties(library/installed PROPERTIES LABELS toolchain)

# Nothing links this. It gives the example the project's warnings, and a place in compile_commands.json.
add_library(library_example OBJECT "${PROJECT_SOURCE_DIR}/examples/library/main.c")
target_include_directories(library_example PRIVATE "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(library_example PRIVATE sluice_settings)
