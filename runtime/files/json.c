#include "runtime/files/json.h"

#include "runtime/files/encoding.h"

json_t *json_parse_object(const Source *source, Error *error) {
    Source body = *source;
    if (!source_decode(&body, error)) return NULL;
    json_error_t cause;
    json_t *json = json_loadb(body.text, body.length, JSON_REJECT_DUPLICATES, &cause);
    if (json_is_object(json)) return json;
    if (json)
        fail_as(error, FAULT_INPUT, "%s is not a JSON object", source->path);
    else
        fail_as(error, FAULT_INPUT, "%s is not valid JSON in UTF-8: %s, on line %d", source->path,
                cause.text, cause.line);
    json_decref(json);
    return NULL;
}
