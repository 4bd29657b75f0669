/* The features of x86-64 processors that each instruction set needs. The compiler detects them from
 * this table, and so does the code that each back end generates. */
#ifndef SLUICE_IR_TARGET_FEATURES_H
#define SLUICE_IR_TARGET_FEATURES_H

/* All that a compiler may use in code for AVX2, and what it may use besides for AVX-512. Each is
 * X(name, bit), with its name in __builtin_cpu_supports and its bit in the features of __cpu_model.
 * Both also need F16C, which isn't among those, but only to load halves. */
#define AVX2_FEATURES(X)                                                                           \
    X("popcnt", 2)                                                                                 \
    X("sse3", 5) X("ssse3", 6) X("sse4.1", 7) X("sse4.2", 8) X("avx", 9) X("avx2", 10) X("fma", 14)
#define AVX512_FEATURES(X) X("avx512f", 15) X("avx512vl", 20) X("avx512bw", 21) X("avx512dq", 22)
/* This bit is in the next word, the first of __cpu_features2. */
#define AVX512_VNNI_FEATURES(X) X("avx512vnni", 2)

/* F16C's bit in __cpu_features2, which older runtimes leave clear, and in ECX after cpuid's leaf 1.
 * These are macros so that generated code can spell them. */
#define F16C_NOTED_BIT 17
#define F16C_CPUID_BIT 29
#define BIT_TEXT(bit) BIT_DIGITS(bit)
#define BIT_DIGITS(bit) #bit

/* What a function for each instruction set asks its compiler to enable. The other features follow
 * from these. */
#define AVX2_EXTENSIONS "avx2,fma,f16c"
#define AVX512_EXTENSIONS "avx512f,avx512dq,avx512bw,avx512vl,fma,f16c"
#define AVX_VNNI_EXTENSIONS AVX2_EXTENSIONS ",avxvnni"
#define AVX512_VNNI_EXTENSIONS AVX512_EXTENSIONS ",avx512vnni"

#endif
