/* The helpers of emitted C, for each architecture.
 *
 * Most are macros that use each argument once, since GCC compiles a large kernel much faster when
 * it has nothing to inline. On x86-64 they name the compilers' builtins: <immintrin.h> alone takes
 * longer to parse than a small model takes to compile. */
#include "codegen/c/helpers.h"

#include "ir/target/features.h"

#include <string.h>

#define SCALARS "f32 f64 u8 i32 i64 size"
#define FLOATS "f32x2 f32x4 f32x8 f32x16"
#define INTEGERS "i32x2 i32x4 i32x8 i32x16"
#define WIDE "f64x2 f64x4 f64x8 i64x2 i64x4 i64x8"
#define NUMBERS FLOATS " " INTEGERS " " WIDE
#define MASKS "boolx2 boolx4 boolx8"
#define OF_ANY_LANES(element) element "x2 " element "x4 " element "x8 " element "x16 "
#define WIDEN(narrow) "__builtin_convertvector(*(const $" narrow "x{lanes} *)(p), ${type})"
#define RESIZING(narrow)                                                                           \
    MACRO("load_" narrow, INTEGERS, "(p)", WIDEN(narrow)),                                         \
        MACRO("store_" narrow, INTEGERS, "(p, v)",                                                 \
              "(*($" narrow "x{lanes} *)(p) = __builtin_convertvector(v, $" narrow "x{lanes}))")
/* These take the attributes of a function, which those with vectors of AVX's size need. */
#define FIRST_OF_FOUR(types, attributes)                                                           \
    DEFINITION("load_first", types,                                                                \
               attributes " static inline ${type} $$(const {element} *p, int64_t n) {\n"           \
                          "    if (n > 3) return $load_{type}(p);\n"                               \
                          "    return (${type}){p[0], n > 1 ? p[1] : 0, n > 2 ? p[2] : 0, 0};\n"   \
                          "}"),                                                                    \
        DEFINITION("store_first", types,                                                           \
                   attributes " static inline void $$({element} *p, ${type} v, int64_t n) {\n"     \
                              "    p[0] = v[0];\n"                                                 \
                              "    if (n > 1) p[1] = v[1];\n"                                      \
                              "    if (n > 2) p[2] = v[2];\n"                                      \
                              "    if (n > 3) p[3] = v[3];\n"                                      \
                              "}")
#define BY_BITS(operation, types, attributes, parameters, mask)                                    \
    DEFINITION(operation, types,                                                                   \
               attributes " static inline ${type} $$(" parameters "${type} a, ${type} b) {\n"      \
                          "    $i{bits}x{lanes} mask = " mask ";\n"                                \
                          "    return (${type})((mask & ($i{bits}x{lanes})a) | (~mask & "          \
                          "($i{bits}x{lanes})b));\n"                                               \
                          "}")
#define CHOICES(types, attributes)                                                                 \
    BY_BITS("select", types, attributes, "$boolx{lanes} c, ",                                      \
            "__builtin_convertvector(c, $i{bits}x{lanes})"),                                       \
        BY_BITS("min", types, attributes, "", "($i{bits}x{lanes})(a < b)"),                        \
        BY_BITS("max", types, attributes, "", "($i{bits}x{lanes})(a > b)")
#define ASSEMBLY(operation, comment, signature, statements)                                        \
    DEFINITION(operation, "", comment signature ";", .assembly = signature " {\n" statements "}")
#define WHERE(condition_, alternative_) .condition = condition_, .alternative = alternative_

// clang-format off
static const Helper strict[] = {
    DEFINITION("min", SCALARS,
        "static inline {element} $$({element} a, {element} b) { return a < b ? a : b; }"),
    DEFINITION("max", SCALARS,
        "static inline {element} $$({element} a, {element} b) { return a > b ? a : b; }"),
    DEFINITION("bits_as", "f32 f64",
        "static inline {element} $$(int{bits}_t word) {\n"
        "    union { int{bits}_t bits; {element} value; } both = {word};\n"
        "    return both.value;\n"
        "}"),
    DEFINITION("bits_as", "i32",
        "static inline int32_t $$(float value) {\n"
        "    union { float value; int32_t bits; } both = {value};\n"
        "    return both.bits;\n"
        "}"),
    DEFINITION("bits_as", "i64",
        "static inline int64_t $$(double value) {\n"
        "    union { double value; int64_t bits; } both = {value};\n"
        "    return both.bits;\n"
        "}"),
    MACRO("sqrt", "f32", "(x)", "sqrtf(x)"),
    MACRO("sqrt", "f64", "(x)", "sqrt(x)"),
    {0}};

/* These helpers use the vector extensions of GCC and Clang. */
static const Helper extended[] = {
    MACRO("quote", "", "(x)", "#x"),
    MACRO("quote_expanded", "", "(x)", "$quote(x)"),
    /* Without no_builtin, Clang turns loops into calls of memset and memcpy. */
    MACRO("exported", "", "", "", WHERE(CLANG, "__attribute__((no_builtin))")),
    MACRO("kernel", "", "", "__attribute__((noipa))",
        WHERE(CLANG, "__attribute__((noinline, no_builtin))")),
    MACRO("dispatcher", "", "", "__attribute__((noipa, optimize(\"O0\")))",
        WHERE(CLANG, "__attribute__((noinline, no_builtin, optnone))")),
    MACRO("inline", "", "", "__attribute__((always_inline))"),
    MACRO("pragma", "", "(text)", "_Pragma(#text)"),
    MACRO("unroll", "", "(n)", "$pragma(GCC unroll n)",
        WHERE(CLANG, "$pragma(clang loop unroll_count(n))")),
    /* Clang forgets a count that is given together with vectorize(disable). */
    MACRO("rolled", "", "", "$pragma(GCC unroll 1)",
        WHERE(CLANG, "$pragma(clang loop vectorize(disable) interleave(disable) unroll(disable))")),
    MACRO("has_builtin", "", "(name)", "0", WHERE(CLANG, "__has_builtin(name)")),

    DEFINITION("", NUMBERS " " OF_ANY_LANES("u32") "u64x2 u64x4 u64x8",
        "typedef {element} $$ __attribute__((vector_size({bytes})));"),
    DEFINITION("", MASKS, "typedef $i32x{lanes} $$;"),
    DEFINITION("unaligned", NUMBERS,
        "typedef {element} $$ __attribute__((vector_size({bytes}), aligned(4)));"),
    MACRO("load", NUMBERS, "(p)", "((${type})*(const $unaligned_{type} *)(p))"),
    MACRO("store", NUMBERS, "(p, v)", "(*($unaligned_{type} *)(p) = (v))"),
    DEFINITION("", OF_ANY_LANES("i8") OF_ANY_LANES("u8") OF_ANY_LANES("i16") OF_ANY_LANES("u16"),
        "typedef {element} $$ __attribute__((vector_size({bytes}), aligned(1), may_alias));"),
    RESIZING("i8"),
    RESIZING("u8"),
    RESIZING("i16"),
    RESIZING("u16"),
    MACRO("splat", NUMBERS, "(x)", "(({element})(x) - (${type}){0})"),
    MACRO("splat", MASKS, "(x)", "$splat_i32x{lanes}(-(int32_t)(x))"),
    MACRO("lanes", INTEGERS " i64x2 i64x4 i64x8", "", "((${type}){{each:#}})"),
    MACRO("first_lane", NUMBERS, "(v)", "((v)[0])"),
    MACRO("first_lane", MASKS, "(v)", "((v)[0] != 0)"),
    MACRO("swap_lanes", NUMBERS " " MASKS, "(v, n)",
        "__builtin_shuffle(v, $lanes_i{bits}x{lanes} ^ n)",
        WHERE(CLANG, "__builtin_shufflevector(v, (${type}){0}, {each:# ^ n})")),
    MACRO("shuffle", FLOATS, "(a, b, ...)", "__builtin_shuffle(a, b, ($i32x{lanes}){__VA_ARGS__})",
        WHERE(CLANG, "__builtin_shufflevector(a, b, __VA_ARGS__)")),
    CHOICES("f32x2 i32x2 f64x2 i64x2 f32x4 i32x4", "$inline"),
    MACRO("select", INTEGERS " " MASKS, "(c, a, b)",
        "(($i32x{lanes})$select_f32x{lanes}(c, ($f32x{lanes})(a), ($f32x{lanes})(b)))"),
    MACRO("fma", "f32", "(a, b, c)", "__builtin_fmaf(a, b, c)"),
    MACRO("fma", "f64", "(a, b, c)", "__builtin_fma(a, b, c)"),
    /* The scalar builtin would call libm, to set errno. */
    MACRO("sqrt", "f32", "(x)", "$sqrt_f32x4($splat_f32x4(x))[0]"),
    MACRO("sqrt", "f64", "(x)", "$sqrt_f64x2($splat_f64x2(x))[0]"),
    DEFINITION("sqrt", "f32x2",
        "$inline static inline $f32x2 $$($f32x2 x) {\n"
        "    return ($f32x2){$sqrt_f32(x[0]), $sqrt_f32(x[1])};\n"
        "}"),

    FIRST_OF_FOUR("f32x4 i32x4", "$inline"),
    DEFINITION("load_first", "f32x2 i32x2 f64x2",
        "$inline static inline ${type} $$(const {element} *p, int64_t n) {\n"
        "    return (${type}){p[0], n > 1 ? p[1] : 0};\n"
        "}"),
    DEFINITION("store_first", "f32x2 i32x2 f64x2",
        "$inline static inline void $$({element} *p, ${type} v, int64_t n) {\n"
        "    p[0] = v[0];\n"
        "    if (n > 1) p[1] = v[1];\n"
        "}"),
    {0}};

#define AVX512_COMPARISON(operation, real, integer) \
    MACRO(operation, "f32x16", "(a, b)", "__builtin_ia32_cmpps512_mask(a, b, " #real ", -1, 4)"), \
    MACRO(operation, "i32x16", "(a, b)", "__builtin_ia32_cmpd512_mask(a, b, " #integer ", -1)")
#define STORE_SEVEN \
    "    if (n & 4) __builtin_memcpy(p, &v, 16), p += 4, v = $swap_lanes_{type}(v, 4);\n" \
    "    if (n & 2) __builtin_memcpy(p, &v, 8), p += 2, v = $swap_lanes_{type}(v, 2);\n" \
    "    if (n & 1) *p = v[0];\n"
#define AVX512_STORE_FIRST(type, instruction) \
    DEFINITION("store_first", type, \
        "/* In pieces where that is cheap, since a masked store stalls a load of what follows it. */\n" \
        "$inline $for_avx512 static inline void $$({element} *p, ${type} v, int64_t n) {\n" \
        "    if (!__builtin_constant_p(n) || n > 15) {\n" \
        "        __builtin_ia32_" instruction "_mask(p, v, $first_boolx16(n));\n" \
        "        return;\n" \
        "    }\n" \
        "    if (n & 8) __builtin_memcpy(p, &v, 32), p += 8, v = $swap_lanes_{type}(v, 8);\n" \
        STORE_SEVEN \
        "}")
#define X86_EXTREME(operation) \
    MACRO(operation, "f32x4", "(a, b)", "__builtin_ia32_" operation "ps(a, b)"), \
    MACRO(operation, "f32x8", "(a, b)", "__builtin_ia32_" operation "ps256(a, b)"), \
    MACRO(operation, "f32x16", "(a, b)", \
        "__builtin_ia32_" operation "ps512_mask(a, b, ($f32x16){0}, -1, 4)", \
        WHERE(CLANG, "__builtin_ia32_" operation "ps512(a, b, 4)")), \
    MACRO(operation, "f64x2", "(a, b)", "__builtin_ia32_" operation "pd(a, b)"), \
    MACRO(operation, "f64x4", "(a, b)", "__builtin_ia32_" operation "pd256(a, b)"), \
    MACRO(operation, "f64x8", "(a, b)", \
        "__builtin_ia32_" operation "pd512_mask(a, b, ($f64x8){0}, -1, 4)", \
        WHERE(CLANG, "__builtin_ia32_" operation "pd512(a, b, 4)")), \
    MACRO(operation, "i32x8", "(a, b)", "__builtin_ia32_p" operation "sd256(a, b)", \
        WHERE(CLANG, "__builtin_elementwise_" operation "(a, b)")), \
    MACRO(operation, "i32x16", "(a, b)", \
        "__builtin_ia32_p" operation "sd512_mask(a, b, ($i32x16){0}, -1)", \
        WHERE(CLANG, "__builtin_elementwise_" operation "(a, b)"))
#define AND_SUPPORTS(name, bit) " && $has(\"" name "\")"
/* GCC would widen and narrow a lane at a time. */
#define X86_WIDEN(narrow, instruction, operand8, operand16) \
    MACRO("load_" narrow, "i32x8", "(p)", \
        "\\\n    __builtin_ia32_" instruction "256(" operand8 ")", WHERE(CLANG, WIDEN(narrow))), \
    MACRO("load_" narrow, "i32x16", "(p)", \
        "\\\n    __builtin_ia32_" instruction "512_mask(" operand16 ", ($i32x16){0}, -1)", \
        WHERE(CLANG, WIDEN(narrow)))
#define X86_WIDEN_BYTES(narrow, instruction) X86_WIDEN(narrow, instruction, \
    "($chars_i32x8)($words_i32x8){(long long)*(const $i8x8 *)(p)}", "*(const $chars_i32x16 *)(p)")
#define X86_WIDEN_SHORTS(narrow, instruction) \
    X86_WIDEN(narrow, instruction, "*(const $i16x8 *)(p)", "*(const $i16x16 *)(p)")
#define AVX2_NARROW(narrow, element, bytes, words, size) \
    DEFINITION("store_" narrow, "i32x8", \
        "$inline $for_avx2 static inline void $$(" element " *p, $i32x8 v) {\n" \
        "    v = ($i32x8)__builtin_ia32_pshufb256(($octets_i32x8)v, ($octets_i32x8)($i32x8){" bytes ", 0, 0, " bytes "});\n" \
        "    v = __builtin_ia32_permvarsi256(v, ($i32x8){" words "});\n" \
        "    __builtin_memcpy(p, &v, " size ");\n" \
        "}")
#define FOR_AVX512(name, extensions) \
    MACRO(name, "", "", "\\\n    __attribute__((target(\"" extensions "\")))", \
        WHERE(CLANG, "\\\n    __attribute__((target(\"" extensions "\"), \\\n" \
                     "        min_vector_width(512)))"))
#define AS(view) "($" view "_{type})(a), ($" view "_{type})(b)"
#define X86_DOT(builtin, view) "\\\n    ((${type})__builtin_ia32_" builtin "(" AS(view) "))"
#define X86_WIDEST_DOT(operation, builtin, view, result) \
    MACRO(operation, "i32x16", "(a, b)", \
        "\\\n    ((${type})__builtin_ia32_" builtin "_mask(" AS(view) ", (" result "){0}, -1))", \
        WHERE(CLANG, X86_DOT(builtin, view)))
/* Clang converts the operands to whichever vectors its version's builtins take. */
#define VNNI_DOT(operation, builtin) \
    MACRO(operation, "i32x8", "(c, a, b)", "__builtin_ia32_" builtin "_v8si(c, a, b)", \
        WHERE(CLANG, "__builtin_ia32_" builtin "256(c, a, b)")), \
    MACRO(operation, "i32x16", "(c, a, b)", "__builtin_ia32_" builtin "_v16si(c, a, b)", \
        WHERE(CLANG, "__builtin_ia32_" builtin "512(c, a, b)"))
#define NEWER_FMA WHERE("$has_builtin(__builtin_elementwise_fma)", "__builtin_elementwise_fma(a, b, c)")
#define NEWER_SQRT WHERE("$has_builtin(__builtin_elementwise_sqrt)", "__builtin_elementwise_sqrt(x)")

/* In AVX-512's builtins, a last 4 is the current rounding mode, and the mask -1 is every lane:
 * GCC gives some masks a signed type, which 0xffff would overflow. */
static const Helper x86[] = {
    MACRO("for_avx2", "", "", "__attribute__((target(\"" AVX2_EXTENSIONS "\")))"),
    MACRO("for_avx_vnni", "", "", "__attribute__((target(\"" AVX_VNNI_EXTENSIONS "\")))"),
    FOR_AVX512("for_avx512", AVX512_EXTENSIONS),
    FOR_AVX512("for_avx512_vnni", AVX512_VNNI_EXTENSIONS),
    MACRO("has", "", "(feature)", "__builtin_cpu_supports(feature)"),
    MACRO("supports_avx2", "", "()", "(true" AVX2_FEATURES(AND_SUPPORTS) ")"),
    MACRO("supports_avx512", "", "()", "($supports_avx2()" AVX512_FEATURES(AND_SUPPORTS) ")"),
    MACRO("supports_avx512_vnni", "", "()",
        "($supports_avx512()" AVX512_VNNI_FEATURES(AND_SUPPORTS) ")"),
    ASSEMBLY("supports_f16c",
        "/* Older compilers can't ask for F16C, and older runtimes don't note it. Those leave it to\n"
        " * cpuid, which is slow. */\n",
        "static inline bool $$(void)",
        "#if !defined(__clang__) && __GNUC__ >= 11\n"
        "    return __builtin_cpu_supports(\"f16c\");\n"
        "#else\n"
        "    extern const unsigned $$_noted __asm__($quote_expanded(__USER_LABEL_PREFIX__) \"__cpu_features2\");\n"
        "    unsigned a = 1, b, c, d;\n"
        "    if ($$_noted >> " BIT_TEXT(F16C_NOTED_BIT) " & 1) return true;\n"
        "    __asm__ volatile(\"cpuid\" : \"+a\"(a), \"=b\"(b), \"=c\"(c), \"=d\"(d));\n"
        "    return c >> " BIT_TEXT(F16C_CPUID_BIT) " & 1;\n"
        "#endif\n"),
    ASSEMBLY("enter_flush",
        "/* Rounds to nearest, masks traps and may flush denormals. Returns the caller's MXCSR. */\n",
        "static inline int64_t $$(int flushes)",
        "    uint32_t saved, mode = flushes ? 0x9fc0 : 0x1f80;\n"
        "    __asm__ volatile(\"stmxcsr %0\" : \"=m\"(saved) : : \"memory\");\n"
        "    __asm__ volatile(\"ldmxcsr %0\" : : \"m\"(mode) : \"memory\");\n"
        "    return saved;\n"),
    ASSEMBLY("leave_flush", "",
        "static inline void $$(int64_t saved)",
        "    uint32_t mode = (uint32_t)saved;\n"
        "    __asm__ volatile(\"ldmxcsr %0\" : : \"m\"(mode) : \"memory\");\n"),

    X86_EXTREME("min"),
    X86_EXTREME("max"),
    CHOICES("f64x4 i64x4", "$inline $for_avx2"),
    FIRST_OF_FOUR("f64x4", "$inline $for_avx2"),
    MACRO("fma", "f32x4", "(a, b, c)", "__builtin_ia32_vfmaddps(a, b, c)", NEWER_FMA),
    MACRO("fma", "f64x4", "(a, b, c)", "__builtin_ia32_vfmaddpd256(a, b, c)", NEWER_FMA),
    MACRO("sqrt", "f64x2", "(x)", "__builtin_ia32_sqrtpd(x)", NEWER_SQRT),
    MACRO("sqrt", "f64x4", "(x)", "__builtin_ia32_sqrtpd256(x)", NEWER_SQRT),
    CHOICES("f64x8 i64x8", "$inline $for_avx512"),
    MACRO("fma", "f64x8", "(a, b, c)", "__builtin_ia32_vfmaddpd512_mask(a, b, c, -1, 4)", NEWER_FMA),
    MACRO("sqrt", "f64x8", "(x)", "__builtin_ia32_sqrtpd512_mask(x, ($f64x8){0}, -1, 4)",
        WHERE(CLANG, "__builtin_ia32_sqrtpd512(x, 4)")),
    MACRO("load_first", "f64x8", "(p, n)",
        "\\\n    __builtin_ia32_loadupd512_mask(p, ($f64x8){0}, (uint8_t)$first_boolx16(n))"),
    MACRO("store_first", "f64x8", "(p, v, n)",
        "__builtin_ia32_storeupd512_mask(p, v, (uint8_t)$first_boolx16(n))"),
    MACRO("fma", "f32x8", "(a, b, c)", "__builtin_ia32_vfmaddps256(a, b, c)", NEWER_FMA),
    MACRO("fma", "f32x16", "(a, b, c)", "__builtin_ia32_vfmaddps512_mask(a, b, c, -1, 4)", NEWER_FMA),
    MACRO("sqrt", "f32x4", "(x)", "__builtin_ia32_sqrtps(x)", NEWER_SQRT),
    MACRO("sqrt", "f32x8", "(x)", "__builtin_ia32_sqrtps256(x)", NEWER_SQRT),
    MACRO("sqrt", "f32x16", "(x)", "__builtin_ia32_sqrtps512_mask(x, ($f32x16){0}, -1, 4)",
        WHERE(CLANG, "__builtin_ia32_sqrtps512(x, 4)")),
    MACRO("roundeven", "f32x8", "(x)", "__builtin_ia32_roundps256(x, 8)"),
    MACRO("roundeven", "f32x16", "(x)", "__builtin_ia32_rndscaleps_mask(x, 8, ($f32x16){0}, -1, 4)"),

    /* Newer versions of Clang have no builtin for this, and older ones no _Float16. */
    MACRO("load_u16", "f32x8", "(p)", "__builtin_ia32_vcvtph2ps256(*(const $i16x8 *)(p))",
        WHERE(CLANG " && __clang_major__ >= 17",
            "\\\n    __builtin_convertvector((_Float16 __attribute__((vector_size(16))))*(const $i16x8 *)(p), $f32x8)")),
    MACRO("load_u16", "f32x16", "(p)",
        "\\\n    __builtin_ia32_vcvtph2ps512_mask(*(const $i16x16 *)(p), ($f32x16){0}, -1, 4)"),
    DEFINITION("chars", "i32x8 i32x16",
        "typedef char $$ __attribute__((vector_size(16), aligned(1), may_alias));"),
    DEFINITION("words", "i32x8", "typedef long long $$ __attribute__((vector_size(16)));"),
    X86_WIDEN_BYTES("i8", "pmovsxbd"),
    X86_WIDEN_BYTES("u8", "pmovzxbd"),
    X86_WIDEN_SHORTS("i16", "pmovsxwd"),
    X86_WIDEN_SHORTS("u16", "pmovzxwd"),
    AVX2_NARROW("i8", "int8_t", "0x0c080400, 0", "0, 4", "8"),
    AVX2_NARROW("u8", "uint8_t", "0x0c080400, 0", "0, 4", "8"),
    AVX2_NARROW("i16", "int16_t", "0x05040100, 0x0d0c0908", "0, 1, 4, 5", "16"),
    AVX2_NARROW("u16", "uint16_t", "0x05040100, 0x0d0c0908", "0, 1, 4, 5", "16"),

    MACRO("select", "f32x8", "(c, a, b)", "__builtin_ia32_blendvps256(b, a, ($f32x8)(c))"),
    DEFINITION("octets", INTEGERS, "typedef char $$ __attribute__((vector_size({bytes})));"),
    /* GCC 12 crashes on a blend of floats under some constant conditions, and where AVX-512 is
     * enabled it may swap the sides of a blend of bytes. */
    BY_BITS("select", "i32x8 boolx8", "$inline $for_avx2", "$boolx8 c, ", "c"),
    MACRO("first", "boolx8", "(n)", "($lanes_i32x8 < $splat_i32x8(n))"),
    MACRO("load_first", "f32x8", "(p, n)",
        "__builtin_ia32_maskloadps256((const void *)(p), $first_boolx8(n))"),
    DEFINITION("store_first", "f32x8 i32x8",
        "/* In pieces, since a masked store takes some processors a dozen cycles. */\n"
        "$inline $for_avx2 static inline void $$({element} *p, ${type} v, int64_t n) {\n"
        "    if (n & 8) $store_{type}(p, v);\n"
        STORE_SEVEN
        "}"),
    MACRO("load_first", "i32x8", "(p, n)",
        "__builtin_ia32_maskloadd256((const void *)(p), $first_boolx8(n))"),

    DEFINITION("shorts", INTEGERS, "typedef short $$ __attribute__((vector_size({bytes})));"),
    DEFINITION("ushorts", INTEGERS, "typedef uint16_t $$ __attribute__((vector_size({bytes})));"),
    MACRO("sum_shorts", INTEGERS, "(a, b)",
        "((${type})(($ushorts_{type})(a) + ($ushorts_{type})(b)))"),
    MACRO("dot_shorts", "i32x4", "(a, b)", X86_DOT("pmaddwd128", "shorts")),
    MACRO("dot_shorts", "i32x8", "(a, b)", X86_DOT("pmaddwd256", "shorts")),
    X86_WIDEST_DOT("dot_shorts", "pmaddwd512", "shorts", "$i32x16"),
    MACRO("dot_byte_pairs", "i32x8", "(a, b)", X86_DOT("pmaddubsw256", "octets")),
    X86_WIDEST_DOT("dot_byte_pairs", "pmaddubsw512", "octets", "$shorts_i32x16"),
    VNNI_DOT("add_dot_shorts", "vpdpwssd"),
    VNNI_DOT("add_dot_mixed", "vpdpbusd"),

    DEFINITION("", "boolx16", "typedef uint16_t $$;"),
    AVX512_COMPARISON("equal", 0, 0),
    AVX512_COMPARISON("not_equal", 4, 4),
    AVX512_COMPARISON("less", 17, 1),
    AVX512_COMPARISON("less_equal", 18, 2),
    MACRO("equal", "boolx16", "(a, b)", "(($boolx16)((a) ^ (b) ^ 0xffff))"),
    MACRO("not_equal", "boolx16", "(a, b)", "(($boolx16)((a) ^ (b)))"),
    MACRO("splat", "boolx16", "(x)", "(($boolx16)-(int)(x))"),
    MACRO("first_lane", "boolx16", "(v)", "(((v) & 1) != 0)"),
    MACRO("swap_lanes", "boolx16", "(v, n)",
        "\\\n    $less_i32x16($swap_lanes_i32x16(__builtin_ia32_cvtmask2d512(v), n), ($i32x16){0})"),
    MACRO("select", "f32x16", "(c, a, b)", "__builtin_ia32_blendmps_512_mask(b, a, c)",
        WHERE(CLANG, "__builtin_ia32_selectps_512(c, a, b)")),
    DEFINITION("select", "boolx16",
        "static inline $boolx16 $$($boolx16 c, $boolx16 a, $boolx16 b) {\n"
        "    return ($boolx16)((c & a) | (~c & b));\n"
        "}"),
    MACRO("first", "boolx16", "(n)", "(($boolx16)((1u << (n)) - 1))"),
    MACRO("load_first", "f32x16", "(p, n)",
        "\\\n    __builtin_ia32_loadups512_mask(p, ($f32x16){0}, $first_boolx16(n))"),
    AVX512_STORE_FIRST("f32x16", "storeups512"),
    MACRO("load_first", "i32x16", "(p, n)",
        "\\\n    __builtin_ia32_loaddqusi512_mask(p, ($i32x16){0}, $first_boolx16(n))"),
    AVX512_STORE_FIRST("i32x16", "storedqusi512"),
    {0}};

/* Older compilers only have intrinsics for these where the whole file may use them. */
#define NEON_EXTENSION(extension, feature) \
    MACRO("with_" extension, "", "", "\".arch armv8.2-a+" extension "\\n\\t\"", \
        WHERE("defined(__ARM_FEATURE_" feature ")", "\"\""))
#define NEON_DOT_SIGNATURE "$inline static inline $i32x4 $$($i32x4 c, $i32x4 a, $i32x4 b)"
#define NEON_DOT(operation, extension, instruction) \
    DEFINITION(operation, "i32x4", NEON_DOT_SIGNATURE ";", .assembly = NEON_DOT_SIGNATURE " {\n" \
        "    __asm__($with_" extension " \"" instruction " %0.4s, %1.16b, %2.16b\"\n" \
        "            : \"+w\"(c) : \"w\"(a), \"w\"(b));\n" \
        "    return c;\n" \
        "}")

static const Helper neon[] = {
    NEON_EXTENSION("dotprod", "DOTPROD"),
    NEON_EXTENSION("i8mm", "MATMUL_INT8"),
    NEON_DOT("add_dot_signed", "dotprod", "sdot"),
    NEON_DOT("add_dot_mixed", "i8mm", "usdot"),
    ASSEMBLY("enter_flush",
        "/* Rounds to nearest, masks traps and may flush denormals. Returns FPSR and FPCR. */\n",
        "static inline int64_t $$(int flushes)",
        "    uint64_t control, status, mode = flushes ? 1 << 24 : 0;\n"
        "    __asm__ volatile(\"mrs %0, fpcr\\n\\tmrs %1, fpsr\" : \"=r\"(control), \"=r\"(status));\n"
        "    __asm__ volatile(\"msr fpcr, %0\" : : \"r\"(mode) : \"memory\");\n"
        "    return (int64_t)(status << 32 | (uint32_t)control);\n"),
    ASSEMBLY("leave_flush", "",
        "static inline void $$(int64_t saved)",
        "    uint64_t control = (uint32_t)saved, status = (uint64_t)saved >> 32;\n"
        "    __asm__ volatile(\"msr fpcr, %0\\n\\tmsr fpsr, %1\" : : \"r\"(control), \"r\"(status) : \"memory\");\n"),
    MACRO("fma", "f32x4", "(a, b, c)", "(($f32x4)vfmaq_f32(c, a, b))"),
    MACRO("fma", "f32x2", "(a, b, c)", "(($f32x2)vfma_f32(c, a, b))"),
    MACRO("fma", "f64x2", "(a, b, c)", "(($f64x2)vfmaq_f64(c, a, b))"),
    MACRO("sqrt", "f64x2", "(x)", "(($f64x2)vsqrtq_f64(x))"),
    MACRO("sqrt", "f32x4", "(x)", "(($f32x4)vsqrtq_f32(x))"),
    MACRO("roundeven", "f32x4", "(x)", "(($f32x4)vrndnq_f32(x))"),
    MACRO("select", "f32x4", "(c, a, b)", "(($f32x4)vbslq_f32((uint32x4_t)(c), a, b))"),
    MACRO("min", "i32x4", "(a, b)", "(($i32x4)vminq_s32(a, b))"),
    MACRO("max", "i32x4", "(a, b)", "(($i32x4)vmaxq_s32(a, b))"),
    {0}};

/* Every engine that has SIMD also has the instructions that stand for memcpy and memset. */
#define WASM_ROLE(role, attributes) \
    MACRO(role, "", "", "__attribute__((" attributes ", target(\"simd128,bulk-memory\")))")
#define WASM_CALL(operation, types, parameters, intrinsic, operands) \
    MACRO(operation, types, parameters, "((${type})wasm_{type}_" intrinsic "(" operands "))")

static const Helper wasm[] = {
    WASM_ROLE("exported", "no_builtin"),
    WASM_ROLE("kernel", "noinline, no_builtin"),
    WASM_ROLE("dispatcher", "noinline, no_builtin"),
    WASM_ROLE("inline", "always_inline"),
    /* With their operands swapped, these two give the second where either is NaN, as x86 does. */
    WASM_CALL("min", "f32x4 f64x2", "(a, b)", "pmin", "(v128_t)(b), (v128_t)(a)"),
    WASM_CALL("max", "f32x4 f64x2", "(a, b)", "pmax", "(v128_t)(b), (v128_t)(a)"),
    WASM_CALL("min", "i32x4", "(a, b)", "min", "a, b"),
    WASM_CALL("max", "i32x4", "(a, b)", "max", "a, b"),
    WASM_CALL("sqrt", "f32x4 f64x2", "(x)", "sqrt", "(v128_t)(x)"),
    WASM_CALL("roundeven", "f32x4", "(x)", "nearest", "(v128_t)(x)"),
    WASM_CALL("dot_shorts", "i32x4", "(a, b)", "dot_i16x8", "a, b"),
    MACRO("sum_shorts", "i32x4", "(a, b)", "(($i32x4)wasm_i16x8_add(a, b))"),
    {0}};
// clang-format on

static bool lists(const char *words, const char *word) {
    size_t length = strlen(word);
    for (; *words; words += strspn(words, " ")) {
        size_t next_length = strcspn(words, " ");
        if (next_length == length && strncmp(words, word, length) == 0) return true;
        words += next_length;
    }
    return false;
}

static const Helper *find_in(const Helper *table, const char *operation, const char *type) {
    for (const Helper *helper = table; helper->operation; helper++)
        if (string_equal(helper->operation, operation) &&
            (*type ? lists(helper->types, type) : !*helper->types))
            return helper;
    return NULL;
}

const Helper *helper_find(const Dialect *dialect, const char *operation, const char *type) {
    const Helper *helper = dialect->helpers ? find_in(dialect->helpers, operation, type) : NULL;
    if (!helper && dialect->is_gnu) helper = find_in(extended, operation, type);
    return helper ? helper : find_in(strict, operation, type);
}

/* GCC's bug 54412. A mark keeps a second model in the same assembly from defining the macros again.
 */
static const char unaligned_moves[] =
    "\n/* On Windows, GCC may keep a wide vector on a stack that it hasn't aligned for one. */\n"
    "#if defined(__SEH__) && !defined(__clang__)\n"
    "__asm__(\".ifndef .Lmoves_are_unaligned\\n.set .Lmoves_are_unaligned, 1\\n\"\n"
    "    \".macro vmovaps all:vararg\\nvmovups \\\\all\\n.endm\\n\"\n"
    "    \".macro vmovapd all:vararg\\nvmovupd \\\\all\\n.endm\\n\"\n"
    "    \".macro vmovdqa all:vararg\\nvmovdqu \\\\all\\n.endm\\n\"\n"
    "    \".macro vmovdqa32 all:vararg\\nvmovdqu32 \\\\all\\n.endm\\n\"\n"
    "    \".macro vmovdqa64 all:vararg\\nvmovdqu64 \\\\all\\n.endm\\n.endif\");\n"
    "#endif\n";

const Dialect *dialect_of(const Platform *platform) {
    static const Dialect dialects[ISA_COUNT] = {
        [ISA_GENERIC] = {.keeps_all_passes = true},
        [ISA_SSE2] = {x86, "x86-64", "defined(__x86_64__)", .is_gnu = true},
        [ISA_AVX2] = {x86, "x86-64", "defined(__x86_64__)", unaligned_moves, .is_gnu = true},
        [ISA_AVX512] = {x86, "x86-64", "defined(__x86_64__)", unaligned_moves, .is_gnu = true},
        [ISA_NEON] = {neon, "AArch64", "defined(__aarch64__)", "\n#include <arm_neon.h>\n",
                      .is_gnu = true, .gcc_scheduling = ""},
        [ISA_WASM] = {wasm, "WebAssembly", "defined(__wasm__)", "\n#include <wasm_simd128.h>\n",
                      .is_gnu = true},
    };
    InstructionSet widest = platform->targets[0]->instruction_set;
    if (platform->targets[0]->is_gpu) return gpu_dialect();
    if (platform->uses_intrinsics) return intrinsic_dialect();
    if (widest == ISA_CORTEX_M4 || widest == ISA_HELIUM) return cortex_dialect(widest);
    return &dialects[widest];
}
