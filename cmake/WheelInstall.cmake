# What a wheel has beside the installed tree. See cmake/Wheel.cmake.
if(NOT TARGET sluice_python)
  message(FATAL_ERROR "The Python package needs Python's headers. On Debian and Ubuntu, install python3-dev.")
endif()
if(NOT SLUICE_HAS_LLVM)
  message(WARNING "Without LLVM 19 (llvm-19-dev), this wheel will compile models with the system's C compiler.")
endif()

find_library(SLUICE_SHARED_onig onig REQUIRED)
sluice_bundle(oniguruma "${SLUICE_SHARED_onig}" libonig.so.5) # runtime/text/tokenizer/pattern.c loads it by this name.

# A wheel can't hold the links that go with a version.
set_property(TARGET sluice_library PROPERTY VERSION)
set_property(TARGET sluice_library PROPERTY SOVERSION)
set_target_properties(sluice sluice_library PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/sluice")
set_target_properties(sluice_python PROPERTIES INSTALL_RPATH "$ORIGIN/_home/lib")

install(TARGETS sluice_python LIBRARY DESTINATION "${SKBUILD_PLATLIB_DIR}/sluice")
install(FILES python/_sluice_command.py DESTINATION "${SKBUILD_PLATLIB_DIR}")
sluice_install_notices(libonig-dev libzstd1 llvm-19-dev)
# LLVM's notice refers to this text.
install(FILES /usr/share/common-licenses/Apache-2.0 DESTINATION share/doc/sluice/third-party OPTIONAL)
