# Sluice::threads, from the source in the folder that _sluice_core names.
# The pool is compiled by the project that uses it, for that project's target and with its flags.
find_package(Threads QUIET)
if((CMAKE_USE_PTHREADS_INIT OR WIN32) AND NOT TARGET Sluice::threads)
  add_library(sluice_threads_library STATIC EXCLUDE_FROM_ALL "${_sluice_core}/sluice_threads.c")
  set_target_properties(sluice_threads_library PROPERTIES
    OUTPUT_NAME sluice_threads C_STANDARD 11 POSITION_INDEPENDENT_CODE ON)
  target_compile_options(sluice_threads_library PRIVATE $<$<C_COMPILER_ID:GNU,Clang,AppleClang>:-O2>
    $<$<C_COMPILER_ID:MSVC>:/experimental:c11atomics>)
  if(NOT WIN32)
    target_link_libraries(sluice_threads_library PRIVATE Threads::Threads)
  endif()
  add_library(Sluice::threads INTERFACE IMPORTED GLOBAL)
  target_include_directories(Sluice::threads INTERFACE "${_sluice_core}")
  target_link_libraries(Sluice::threads INTERFACE sluice_threads_library)
endif()
