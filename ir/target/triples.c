/* Which targets go with LLVM's triples and its names for processors. */
#include "ir/target/target.h"

#include <string.h>

typedef struct Architecture {
    const char *name; /* a triple's first part */
    const char *platform;
    unsigned sets; /* a bit for each instruction set that suits it */
    const char *triple, *cpu;
} Architecture;

enum { X86 = 1 << ISA_SSE2 | 1 << ISA_AVX2 | 1 << ISA_AVX512, DSP = 1 << ISA_CORTEX_M4 };

/* An instruction set's first row has its defaults. The extensions of a Cortex-M are optional, so
 * its platform follows from the processor. */
static const Architecture architectures[] = {
    {"x86_64", "x86-64", X86, "x86_64-unknown-linux-gnu", "x86-64"},
    {"amd64", "x86-64", .sets = X86},
    {"aarch64", "neon", 1 << ISA_NEON, .triple = "aarch64-unknown-linux-gnu"},
    {"arm64", "neon", .sets = 1 << ISA_NEON},
    {"thumbv7em", "generic", DSP, "thumbv7em-none-eabihf", "cortex-m4"},
    {"thumbv8m.main", "generic", .sets = DSP},
    {"thumbv8.1m.main", "generic", DSP | 1 << ISA_HELIUM, "thumbv8.1m.main-none-eabihf",
     "cortex-m55"},
};

static const struct {
    const char *cpu;
    InstructionSet set;
} microcontrollers[] = {{"cortex-m4", ISA_CORTEX_M4},  {"cortex-m7", ISA_CORTEX_M4},
                        {"cortex-m33", ISA_CORTEX_M4}, {"cortex-m35p", ISA_CORTEX_M4},
                        {"cortex-m52", ISA_HELIUM},    {"cortex-m55", ISA_HELIUM},
                        {"cortex-m85", ISA_HELIUM}};

static Architecture architecture_of(const char *triple) {
    size_t length = strcspn(triple, "-");
    for (int i = 0; i < COUNT_OF(architectures); i++)
        if (strlen(architectures[i].name) == length &&
            !strncmp(triple, architectures[i].name, length))
            return architectures[i];
    return (Architecture){.platform = "generic"};
}

bool triple_suits(const char *triple, InstructionSet set) {
    return set == ISA_GENERIC || architecture_of(triple).sets >> set & 1;
}

const char *platform_of_triple(const char *triple, const char *cpu) {
    for (int i = 0; i < COUNT_OF(microcontrollers); i++)
        if (string_equal(cpu, microcontrollers[i].cpu) &&
            (!triple || triple_suits(triple, microcontrollers[i].set)))
            return target_for((int)microcontrollers[i].set)->name;
    return triple ? architecture_of(triple).platform : NULL;
}

static Architecture first_for(InstructionSet set) {
    for (int i = 0; i < COUNT_OF(architectures); i++)
        if (architectures[i].sets >> set & 1) return architectures[i];
    return (Architecture){0};
}

const char *default_triple(InstructionSet set) {
    return first_for(set).triple;
}

const char *default_cpu(InstructionSet set) {
    return first_for(set).cpu;
}
