# `cpack` in the build folder makes a .tar.gz of the installed tree and, on Debian, a .deb.
set(CPACK_PACKAGE_NAME sluice)
set(CPACK_PACKAGE_CONTACT "The Sluice project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "compiler of sequence models into fast, streaming C")
set(CPACK_PACKAGE_DESCRIPTION
"Sluice compiles a model, written once as its paper defines it, into vectorised
C or LLVM IR that needs nothing else. It derives the model's streaming form
and its gradient.")
string(TOLOWER "sluice-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}" CPACK_PACKAGE_FILE_NAME)
set(CPACK_STRIP_FILES ON)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_GENERATOR TGZ)

find_program(SLUICE_SHLIBDEPS dpkg-shlibdeps)
if(SLUICE_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION devel)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "gcc | c-compiler, libc6-dev | libc-dev, binutils, libonig5")
  # These are loaded when they are first used.
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libllvm19, libsndfile1, libsoxr0")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libclang-19-dev, libopenblas-dev, libopenmpi-dev")
endif()

include(CPack)
