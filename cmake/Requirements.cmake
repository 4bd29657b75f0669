# Looks for the packages that the build can't do without, so that one message names all that are missing.
set(missing_packages)

# sluice_find(library|path|file|program VARIABLE DEBIAN_PACKAGE NAMES...)
macro(sluice_find kind variable package)
  if("${kind}" STREQUAL "library")
    find_library(${variable} ${ARGN})
  elseif("${kind}" STREQUAL "program")
    find_program(${variable} ${ARGN})
  elseif("${kind}" STREQUAL "path")
    find_path(${variable} ${ARGN})
  else()
    find_file(${variable} ${ARGN})
  endif()
  if(NOT ${variable})
    list(APPEND missing_packages ${package})
  endif()
endmacro()

sluice_find(program SLUICE_PROTOC_C protobuf-c-compiler protoc-c)
sluice_find(library SLUICE_PROTOBUF_C libprotobuf-c-dev NAMES libprotobuf-c.a protobuf-c)
sluice_find(path SLUICE_PROTOBUF_C_HEADERS libprotobuf-c-dev protobuf-c/protobuf-c.h)
sluice_find(file SLUICE_ONNX_PROTO libonnx-dev onnx.proto PATH_SUFFIXES onnx)
# Sluice builds without ONNX, but a wheel doesn't, since PyTorch's modules arrive through it.
if(NOT SLUICE_IS_WHEEL)
  set(missing_packages)
endif()

# Where a distribution has no archive of these, the shared library takes its place.
sluice_find(library JANSSON_ARCHIVE libjansson-dev NAMES libjansson.a jansson)
sluice_find(library ZLIB_ARCHIVE zlib1g-dev NAMES libz.a z)
sluice_find(library UTF8PROC_ARCHIVE libutf8proc-dev NAMES libutf8proc.a utf8proc)
# Only Oniguruma's header is needed to build: its library is loaded when a tokenizer has a pattern.
sluice_find(path ONIGURUMA_INCLUDE_DIR libonig-dev oniguruma.h)

if(missing_packages)
  list(REMOVE_DUPLICATES missing_packages)
  list(JOIN missing_packages " " missing_packages)
  message(FATAL_ERROR "Building Sluice needs packages that aren't installed. On Debian and Ubuntu, run:\n"
    "  apt-get install ${missing_packages}\n")
endif()
