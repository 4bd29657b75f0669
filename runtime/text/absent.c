/* Linked ahead of the runtime's archive, in an executable that has no use for a tokenizer. The real
 * one then stays out, and with it 300 kB of Unicode's tables. */
#include "runtime/text/tokenizer.h"

static const Tokenizer *refuse(Error *error) {
    fail_as(error, FAULT_INPUT,
            "this executable was built without a tokenizer; build it with --tokenizer FILE, or "
            "run it with --tokenizer bytes");
    return NULL;
}

const Tokenizer *tokenizer_parse(Arena *arena, const Source *json, Error *error) {
    (void)arena, (void)json;
    return refuse(error);
}

const Tokenizer *tokenizer_of_bytes(Arena *arena) {
    (void)arena;
    return NULL;
}

bool tokenizer_encode(const Tokenizer *tokenizer, const Source *text, Tokens *tokens,
                      Error *error) {
    (void)tokenizer, (void)text, (void)tokens;
    return refuse(error) != NULL;
}
