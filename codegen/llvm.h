/* The LLVM back end. What it makes exports the interface of emit_header (c.h).
 *
 * LLVM is optional, and is loaded by the first call that needs it. Without it these functions fail
 * with FAULT_INTERNAL, and say what to install. */
#ifndef SLUICE_CODEGEN_LLVM_H
#define SLUICE_CODEGEN_LLVM_H

#include "ir/interface/interface.h"

/* Whether it was built in, and its library loads. */
bool llvm_is_available(void);

typedef struct LlvmOptions {
    const char *triple;  /* NULL for this machine's, or Linux on the platform's architecture */
    const char *cpu;     /* LLVM's name for it; NULL for any that runs the platform's code */
    const void *weights; /* the `packed_size` bytes to embed, or NULL */
} LlvmOptions;

/* Optimised LLVM IR, as text. */
bool emit_llvm(Text *out, const LoopModule *module, LlvmOptions options, Error *error);
/* The bytes of an object file, which is position-independent unless it is for bare metal. */
bool emit_object(Text *out, const LoopModule *module, LlvmOptions options, Error *error);

/* A module compiled into this process. */
typedef struct Jit Jit;

/* NULL on failure. External functions are looked for in `libraries`, which are names or paths for
 * dlopen, and then in the process. `weights` is as above. The Jit lives in the module's arena. */
Jit *jit_create(const LoopModule *module, const void *weights, Names libraries, Error *error);
/* An exported function, as dlsym would give it, or NULL. */
void *jit_find(const Jit *jit, const char *symbol);
/* Frees the code. `jit` may be NULL. */
void jit_release(Jit *jit);

#endif
