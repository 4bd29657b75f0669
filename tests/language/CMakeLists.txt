# Each .cases file holds models and what they give; transcript.c describes the format.
add_executable(language_transcript transcript.c)
target_link_libraries(language_transcript PRIVATE sluice_frontend sluice_passes)

file(GLOB case_files CONFIGURE_DEPENDS *.cases)
foreach(path ${case_files})
  get_filename_component(name "${path}" NAME_WE)
  add_test(NAME language/${name}
    COMMAND bash -o pipefail -c [["$0" "$1" | diff -u "$1" -]]
            $<TARGET_FILE:language_transcript> "${path}"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
endforeach()
