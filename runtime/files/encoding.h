/* Turns the bytes of a text file into UTF-8. */
#ifndef SLUICE_RUNTIME_FILES_ENCODING_H
#define SLUICE_RUNTIME_FILES_ENCODING_H

#include "support/diagnostic.h"

/* A byte order mark names the encoding, and is dropped. Text without one stays as it is. */
bool source_decode(Source *source, Error *error);

#endif
