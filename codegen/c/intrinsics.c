/* The helpers of the form that MSVC compiles. Its C has no operators on vectors, so every operation
 * is a helper: one of Intel's intrinsics, or else a loop over the lanes.
 *
 * A vector of two floats, integers or conditions fills the lower half of a register. A condition
 * has 32 bits in each lane. The first row that matches is taken. */
#include "codegen/c/helpers.h"

#include "ir/target/features.h"

#define FLOATS "f32x2 f32x4 f32x8 "
#define DOUBLES "f64x2 f64x4 "
#define REALS FLOATS DOUBLES
#define INTEGERS "i32x2 i32x4 i32x8 "
#define LONGS "i64x2 i64x4 "
#define MASKS "boolx2 boolx4 boolx8 "
#define WORDS INTEGERS LONGS MASKS
#define ALL REALS WORDS
#define UNSIGNED(lane) "(uint{bits}_t)" lane

#define FUNCTION(operation, types, result, parameters, statements)                                 \
    DEFINITION(operation, types,                                                                   \
               "$inline $for_{type} static inline " result " $$(" parameters ") {\n" statements    \
               "}")
#define BINARY(operation, types, intrinsic) MACRO(operation, types, "(a, b)", intrinsic "(a, b)")
#define BY_LANES(operation, types, parameters, views, lane)                                        \
    FUNCTION(operation, types, "${type}", parameters,                                              \
             views "    union $view_{type} result = {{0}};\n"                                      \
                   "    for (int i = 0; i < {lanes}; i++) result.at[i] = " lane ";\n"              \
                   "    return result.all;\n")
#define VIEW(type, name) "    union $view_" type " " name ";\n    " name ".all = " name "_lanes;\n"
#define PAIR_BY_LANES(operation, types, lane)                                                      \
    BY_LANES(operation, types, "${type} a_lanes, ${type} b_lanes",                                 \
             VIEW("{type}", "a") VIEW("{type}", "b"), "({element})(" lane ")")
#define CONVERSION_BY_LANES(from)                                                                  \
    BY_LANES("from_" from, ALL, "$" from "x{lanes} a_lanes", VIEW(from "x{lanes}", "a"),           \
             "({element})a.at[i]")
#define COMPARISON_BY_LANES(operation, symbol)                                                     \
    FUNCTION(operation, ALL, "$boolx{lanes}", "${type} a_lanes, ${type} b_lanes",                  \
             VIEW("{type}", "a") VIEW(                                                             \
                 "{type}",                                                                         \
                 "b") "    union $view_boolx{lanes} result = {{0}};\n"                             \
                      "    for (int i = 0; i < {lanes}; i++) result.at[i] = -(a.at[i] " symbol     \
                      " b.at[i]);\n"                                                               \
                      "    return result.all;\n")
#define REAL_COMPARISON(operation, name, predicate)                                                \
    MACRO(operation, "f32x2 f32x4", "(a, b)", "_mm_castps_si128(_mm_cmp" name "_ps(a, b))"),       \
        MACRO(operation, "f32x8", "(a, b)",                                                        \
              "_mm256_castps_si256(_mm256_cmp_ps(a, b, _CMP_" predicate "))")
#define WIDENING(narrow, element, instruction, load)                                               \
    MACRO("load_" narrow, "i32x8", "(p)",                                                          \
          "_mm256_cvt" instruction "_epi32(" load "((const __m128i *)(p)))"),                      \
        BY_LANES("load_" narrow, INTEGERS, "const " element " *p", "", "p[i]"),                    \
        FUNCTION("store_" narrow, INTEGERS, "void", element " *p, ${type} a_lanes",                \
                 VIEW("{type}", "a") "    for (int i = 0; i < {lanes}; i++) p[i] = (" element      \
                                     ")a.at[i];\n")
#define ATTRIBUTE(name, for_gcc, for_clang, for_msvc)                                              \
    DEFINITION(name, "",                                                                           \
               "#if " CLANG "\n#define $$ " for_clang "\n#elif defined(_MSC_VER)\n"                \
               "#define $$ " for_msvc "\n#else\n#define $$ " for_gcc "\n#endif")
#define NOT_INLINED(name)                                                                          \
    ATTRIBUTE(name, "__attribute__((noipa))", "__attribute__((noinline, no_builtin))",             \
              "__declspec(noinline)")
#define AVX2_ATTRIBUTE "__attribute__((target(\"" AVX2_EXTENSIONS "\")))"
#define AND_SUPPORTS(name, bit) " && __builtin_cpu_supports(\"" name "\")"

// clang-format off
static const Helper table[] = {
    ATTRIBUTE("exported", "", "__attribute__((no_builtin))", ""),
    NOT_INLINED("kernel"),
    NOT_INLINED("dispatcher"),
    DEFINITION("inline", "",
        "#if defined(_MSC_VER) && !" CLANG "\n#define $$\n#else\n#define $$ __attribute__((always_inline))\n#endif"),
    ATTRIBUTE("for_avx2", AVX2_ATTRIBUTE, AVX2_ATTRIBUTE, ""),
    DEFINITION("for", "f32x8 i32x8 boolx8 f64x4 i64x4", "#define $$ $for_avx2"),
    DEFINITION("for", ALL, "#define $$"),
    DEFINITION("supports_avx2", "",
        "#if defined(_WIN32)\n"
        "__declspec(dllimport) int __stdcall IsProcessorFeaturePresent(unsigned long feature);\n"
        "#define $$() (IsProcessorFeaturePresent(40) != 0) /* PF_AVX2_INSTRUCTIONS_AVAILABLE */\n"
        "#else\n"
        "#define $$() (true" AVX2_FEATURES(AND_SUPPORTS) ")\n"
        "#endif"),
    /* F16C is older than AVX2, and no processor has only the newer. */
    MACRO("supports_f16c", "", "()", "$supports_avx2()"),
    DEFINITION("enter_flush", "",
        "/* Rounds to nearest, masks traps and may flush denormals. Returns the caller's MXCSR. */\n"
        "$kernel static int64_t $$(int flushes) {\n"
        "    unsigned saved = _mm_getcsr();\n"
        "    _mm_setcsr(flushes ? 0x9fc0 : 0x1f80);\n"
        "    return saved;\n"
        "}"),
    DEFINITION("leave_flush", "", "$kernel static void $$(int64_t saved) { _mm_setcsr((unsigned)saved); }"),
    MACRO("prefetch", "", "(p)", "_mm_prefetch((const char *)(p), _MM_HINT_T0)"),

    DEFINITION("", FLOATS, "typedef __m{width} $$;"),
    DEFINITION("", DOUBLES, "typedef __m{width}d $$;"),
    DEFINITION("", WORDS, "typedef __m{width}i $$;"),
    DEFINITION("view", ALL, "union $$ { {element} at[{width} / {bits}]; ${type} all; };"),
    FUNCTION("first_lane", "f32x2 f32x4", "float", "${type} v", "    return _mm_cvtss_f32(v);\n"),
    FUNCTION("first_lane", MASKS, "bool", "${type} a_lanes", VIEW("{type}", "a") "    return a.at[0] != 0;\n"),
    FUNCTION("first_lane", ALL, "{element}", "${type} a_lanes", VIEW("{type}", "a") "    return a.at[0];\n"),
    MACRO("splat", MASKS, "(x)", "{mm}_set1_epi32(-(int32_t)(x))"),
    MACRO("splat", LONGS, "(x)", "{mm}_set1_epi64x(x)"),
    MACRO("splat", ALL, "(x)", "{mm}_set1_{suffix}(x)"),
    MACRO("lanes", "i32x2 i32x4", "", "_mm_setr_epi32(0, 1, 2, 3)"),
    MACRO("lanes", "i32x8", "", "_mm256_setr_epi32({each:#})"),
    MACRO("lanes", "i64x2", "", "_mm_set_epi64x(1, 0)"),
    MACRO("lanes", "i64x4", "", "_mm256_setr_epi64x({each:#})"),

    MACRO("load", "f32x2", "(p)", "_mm_castsi128_ps(_mm_loadl_epi64((const __m128i *)(p)))"),
    MACRO("load", "i32x2", "(p)", "_mm_loadl_epi64((const __m128i *)(p))"),
    MACRO("load", REALS, "(p)", "{mm}_loadu_{suffix}(p)"),
    MACRO("load", WORDS, "(p)", "{mm}_loadu_si{width}((const __m{width}i *)(p))"),
    MACRO("store", "f32x2", "(p, v)", "_mm_storel_epi64((__m128i *)(p), _mm_castps_si128(v))"),
    MACRO("store", "i32x2", "(p, v)", "_mm_storel_epi64((__m128i *)(p), v)"),
    MACRO("store", REALS, "(p, v)", "{mm}_storeu_{suffix}(p, v)"),
    MACRO("store", WORDS, "(p, v)", "{mm}_storeu_si{width}((__m{width}i *)(p), v)"),
    MACRO("first", "boolx8", "(n)", "_mm256_cmpgt_epi32(_mm256_set1_epi32((int)(n)), $lanes_i32x8)"),
    MACRO("load_first", "f32x8", "(p, n)", "_mm256_maskload_ps(p, $first_boolx8(n))"),
    MACRO("load_first", "i32x8", "(p, n)", "_mm256_maskload_epi32((const int *)(p), $first_boolx8(n))"),
    BY_LANES("load_first", ALL, "const {element} *p, int64_t n", "", "i < n ? p[i] : 0"),
    MACRO("store_first", "f32x8", "(p, v, n)", "_mm256_maskstore_ps(p, $first_boolx8(n), v)"),
    FUNCTION("store_first", ALL, "void", "{element} *p, ${type} a_lanes, int64_t n",
        VIEW("{type}", "a") "    for (int i = 0; i < {lanes}; i++) if (i < n) p[i] = a.at[i];\n"),
    MACRO("load_u16", "f32x8", "(p)", "_mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)(p)))"),
    WIDENING("i8", "int8_t", "epi8", "_mm_loadl_epi64"),
    WIDENING("u8", "uint8_t", "epu8", "_mm_loadl_epi64"),
    WIDENING("i16", "int16_t", "epi16", "_mm_loadu_si128"),
    WIDENING("u16", "uint16_t", "epu16", "_mm_loadu_si128"),

    BINARY("add", ALL, "{mm}_add_{suffix}"),
    BINARY("subtract", ALL, "{mm}_sub_{suffix}"),
    BINARY("multiply", REALS, "{mm}_mul_{suffix}"),
    BINARY("multiply", "i32x8", "_mm256_mullo_epi32"),
    PAIR_BY_LANES("multiply", WORDS, UNSIGNED("a.at[i]") " * " UNSIGNED("b.at[i]")),
    BINARY("divide", REALS, "{mm}_div_{suffix}"),
    PAIR_BY_LANES("divide", WORDS, "a.at[i] / b.at[i]"),
    MACRO("negate", REALS, "(a)", "{mm}_xor_{suffix}(a, $splat_{type}(-0.0f))"),
    MACRO("negate", WORDS, "(a)", "{mm}_sub_{suffix}({mm}_setzero_si{width}(), a)"),
    BINARY("min", REALS "i32x8", "{mm}_min_{suffix}"),
    BINARY("max", REALS "i32x8", "{mm}_max_{suffix}"),
    PAIR_BY_LANES("min", WORDS, "a.at[i] < b.at[i] ? a.at[i] : b.at[i]"),
    PAIR_BY_LANES("max", WORDS, "a.at[i] > b.at[i] ? a.at[i] : b.at[i]"),
    MACRO("fma", REALS, "(a, b, c)", "{mm}_fmadd_{suffix}(a, b, c)"),
    MACRO("fma", "f32", "(a, b, c)", "\\\n    _mm_cvtss_f32(_mm_fmadd_ss(_mm_set_ss(a), _mm_set_ss(b), _mm_set_ss(c)))"),
    MACRO("fma", "f64", "(a, b, c)", "\\\n    _mm_cvtsd_f64(_mm_fmadd_sd(_mm_set_sd(a), _mm_set_sd(b), _mm_set_sd(c)))"),
    MACRO("sqrt", REALS, "(x)", "{mm}_sqrt_{suffix}(x)"),
    MACRO("sqrt", "f32", "(x)", "_mm_cvtss_f32(_mm_sqrt_ss(_mm_set_ss(x)))"),
    MACRO("sqrt", "f64", "(x)", "_mm_cvtsd_f64(_mm_sqrt_pd(_mm_set_sd(x)))"),
    MACRO("roundeven", "f32x8", "(x)", "_mm256_round_ps(x, 8)"),
    BINARY("dot_shorts", INTEGERS, "{mm}_madd_epi16"),
    BINARY("sum_shorts", INTEGERS, "{mm}_add_epi16"),
    BINARY("dot_byte_pairs", "i32x8", "_mm256_maddubs_epi16"),

    BINARY("and", WORDS, "{mm}_and_si{width}"),
    BINARY("or", WORDS, "{mm}_or_si{width}"),
    BINARY("xor", WORDS, "{mm}_xor_si{width}"),
    /* These three shift every lane by the same constant, and the next ones each by its own count. */
    BINARY("shift_all_left", WORDS, "{mm}_slli_{suffix}"),
    BINARY("shift_all_right", WORDS, "{mm}_srli_{suffix}"),
    BINARY("shift_all_signed", INTEGERS, "{mm}_srai_epi32"),
    BY_LANES("shift_all_signed", LONGS, "${type} a_lanes, int n", VIEW("{type}", "a"), "a.at[i] >> n"),
    BINARY("shift_left", "i32x8", "_mm256_sllv_epi32"),
    BINARY("shift_right", "i32x8", "_mm256_srlv_epi32"),
    BINARY("shift_signed", "i32x8", "_mm256_srav_epi32"),
    PAIR_BY_LANES("shift_left", WORDS, UNSIGNED("a.at[i]") " << b.at[i]"),
    PAIR_BY_LANES("shift_right", WORDS, UNSIGNED("a.at[i]") " >> b.at[i]"),
    PAIR_BY_LANES("shift_signed", WORDS, "a.at[i] >> b.at[i]"),

    REAL_COMPARISON("equal", "eq", "EQ_OQ"),
    REAL_COMPARISON("not_equal", "neq", "NEQ_UQ"),
    REAL_COMPARISON("less", "lt", "LT_OQ"),
    REAL_COMPARISON("less_equal", "le", "LE_OQ"),
    BINARY("equal", INTEGERS MASKS, "{mm}_cmpeq_epi32"),
    MACRO("not_equal", INTEGERS MASKS, "(a, b)", "$xor_{type}($equal_{type}(a, b), {mm}_set1_epi32(-1))"),
    MACRO("less", INTEGERS, "(a, b)", "{mm}_cmpgt_epi32(b, a)"),
    MACRO("less_equal", INTEGERS, "(a, b)", "$xor_{type}($less_{type}(b, a), {mm}_set1_epi32(-1))"),
    COMPARISON_BY_LANES("equal", "=="),
    COMPARISON_BY_LANES("not_equal", "!="),
    COMPARISON_BY_LANES("less", "<"),
    COMPARISON_BY_LANES("less_equal", "<="),
    MACRO("select", "f32x8", "(c, a, b)", "_mm256_blendv_ps(b, a, _mm256_castsi256_ps(c))"),
    FUNCTION("select", INTEGERS MASKS, "${type}", "$boolx{lanes} c, ${type} a, ${type} b",
        "    return {mm}_or_si{width}({mm}_and_si{width}(c, a), {mm}_andnot_si{width}(c, b));\n"),
    MACRO("select", FLOATS, "(c, a, b)",
        "\\\n    _mm_castsi128_ps($select_i32x{lanes}(c, _mm_castps_si128(a), _mm_castps_si128(b)))"),
    BY_LANES("select", ALL, "$boolx{lanes} c_lanes, ${type} a_lanes, ${type} b_lanes",
        VIEW("boolx{lanes}", "c") VIEW("{type}", "a") VIEW("{type}", "b"), "c.at[i] ? a.at[i] : b.at[i]"),

    MACRO("bits_as", REALS, "(a)", "{mm}_castsi{width}_{suffix}(a)"),
    MACRO("bits_as", INTEGERS MASKS, "(a)", "{mm}_castps_si{width}(a)"),
    MACRO("bits_as", LONGS, "(a)", "{mm}_castpd_si{width}(a)"),
    MACRO("from_i32", FLOATS, "(a)", "{mm}_cvtepi32_ps(a)"),
    MACRO("from_f32", INTEGERS, "(a)", "{mm}_cvttps_epi32(a)"),
    MACRO("from_f32", DOUBLES, "(a)", "{mm}_cvtps_pd(a)"),
    MACRO("from_f64", "f32x2", "(a)", "_mm_cvtpd_ps(a)"),
    MACRO("from_f64", "f32x4", "(a)", "_mm256_cvtpd_ps(a)"),
    CONVERSION_BY_LANES("f32"),
    CONVERSION_BY_LANES("f64"),
    CONVERSION_BY_LANES("i32"),
    CONVERSION_BY_LANES("i64"),
    CONVERSION_BY_LANES("bool"),

    MACRO("swap_lanes", "f32x2 f32x4", "(v, n)",
        "\\\n    _mm_castsi128_ps($swap_lanes_i32x4(_mm_castps_si128(v), n))"),
    MACRO("swap_lanes", "i32x2 i32x4 boolx2 boolx4", "(v, n)", "_mm_shuffle_epi32(v, 0xe4 ^ 0x55 * (n))"),
    MACRO("swap_lanes", "f32x8 i32x8 boolx8", "(v, n)",
        "\\\n    _mm256_permutevar8x32_{suffix}(v, $xor_i32x8($lanes_i32x8, $splat_i32x8(n)))"),
    BY_LANES("swap_lanes", ALL, "${type} a_lanes, int n", VIEW("{type}", "a"), "a.at[i ^ n]"),
    FUNCTION("shuffle", "f32x8", "$f32x8", "$f32x8 a, $f32x8 b, {each:int i#}",
        "    __m256i from = _mm256_setr_epi32({each:i#});\n"
        "    return _mm256_blendv_ps(_mm256_permutevar8x32_ps(a, from), _mm256_permutevar8x32_ps(b, from),\n"
        "                            _mm256_castsi256_ps(_mm256_slli_epi32(from, 28)));\n"),
    BY_LANES("shuffle", FLOATS, "${type} a_lanes, ${type} b_lanes, {each:int i#}",
        "    const int from[] = {{each:i#}};\n" VIEW("{type}", "a") VIEW("{type}", "b"),
        "from[i] < {lanes} ? a.at[from[i] % {lanes}] : b.at[from[i] % {lanes}]"),
    {0}};
// clang-format on

static const char headers[] =
    "\n#include <immintrin.h>\n"
    "#if defined(_MSC_VER) && defined(__clang__) /* It leaves out what no flag has asked for. */\n"
    "#include <smmintrin.h>\n"
    "#include <avxintrin.h>\n"
    "#include <avx2intrin.h>\n"
    "#include <f16cintrin.h>\n"
    "#include <fmaintrin.h>\n"
    "#endif\n";

const Dialect *intrinsic_dialect(void) {
    static const Dialect dialect = {table, "x86-64", "(defined(_M_X64) || defined(__x86_64__))",
                                    .headers = headers};
    return &dialect;
}
