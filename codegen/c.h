/* The C back end. */
#ifndef SLUICE_CODEGEN_C_H
#define SLUICE_CODEGEN_C_H

#include "ir/interface.h"

/* Weights that are compiled in: the `packed_size` bytes that prepare would give. */
typedef struct EmbeddedWeights {
    const void *bytes; /* NULL if there are none to embed */
    /* Rather than spelling them out, the source has the assembler include a file that is named
     * like the source itself, with WEIGHTS_FILE_SUFFIX added. The caller writes that file. */
    bool in_separate_file;
} EmbeddedWeights;

#define WEIGHTS_FILE_SUFFIX ".weights"

/* The header, which serves both back ends. */
void emit_header(Text *out, const Interface *interface, bool embeds_weights);
/* The source, which includes the header as `header_name`. */
void emit_c(Text *out, const LoopModule *module, const char *header_name, EmbeddedWeights weights);

#endif
