/* JSON files that people may have edited. */
#ifndef SLUICE_RUNTIME_FILES_JSON_H
#define SLUICE_RUNTIME_FILES_JSON_H

#include "support/diagnostic.h"

#include <jansson.h>

/* The object that the source holds, for the caller to release; or NULL. */
json_t *json_parse_object(const Source *source, Error *error);

#endif
