/* The LLVM back end. What it makes exports the interface of emit_header (c.h).
 *
 * LLVM is optional, and is loaded by the first call that needs it. Without it these functions fail
 * with FAULT_INTERNAL, and say what to install. */
#ifndef SLUICE_CODEGEN_LLVM_H
#define SLUICE_CODEGEN_LLVM_H

#include "ir/interface/interface.h"

#include <stdio.h>

/* Whether the LLVM back end was built in, and LLVM's library loads. */
bool llvm_is_available(void);

typedef struct LlvmOptions {
    const char *triple;  /* NULL for this machine's, or Linux on the platform's architecture */
    const char *cpu;     /* LLVM's name for the processor; NULL for any that runs the code */
    const void *weights; /* the `packed_size` bytes to embed, or NULL */
} LlvmOptions;

/* Writes optimised LLVM IR, as text. Here and below, the caller checks `out` for failed writes. */
bool emit_llvm(FILE *out, const LoopModule *module, LlvmOptions options, Error *error);
/* Writes an object file, which is position-independent unless it is for bare metal. */
bool emit_object(FILE *out, const LoopModule *module, LlvmOptions options, Error *error);

/* Appends an object file that is tuned for this processor, and is only for jit_link. It holds no
 * address of this process, so it can be kept for another. `weights` is as above. */
bool jit_compile(Text *object, const LoopModule *module, const void *weights, Error *error);
/* Appends all that jit_compile's result depends on, besides its arguments and Sluice's own code.
 * `library` gets the path of LLVM's library, which is part of that. */
bool jit_describe_host(Text *out, const char **library, Error *error);

/* A module that is linked into this process. */
typedef struct Jit Jit;

/* Links the module's object, or gives NULL. External functions are looked for in `libraries`, which
 * are names or paths for dlopen, and then in the process. The Jit lives in the module's arena. */
Jit *jit_link(const LoopModule *module, const Text *object, Names libraries, Error *error);
/* An exported function, as dlsym would give it, or NULL. */
void *jit_find(const Jit *jit, const char *symbol);
/* Frees the code. `jit` may be NULL. */
void jit_release(Jit *jit);

#endif
