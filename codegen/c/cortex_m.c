/* The helpers of emitted C for the Cortex-M4's DSP instructions, and for Helium's vectors. */
#include "codegen/c/helpers.h"

#define WITH_ASSEMBLY(operation, type, signature, statements)                                      \
    DEFINITION(operation, type, "$inline static inline " signature ";",                            \
               .assembly = "$inline static inline " signature " {\n" statements "}")
#define WIDEN_BYTES(operation, rotation)                                                           \
    WITH_ASSEMBLY(operation, "i32", "int32_t $$(int32_t word)",                                    \
                  "    int32_t shorts;\n"                                                          \
                  "    __asm__(\"sxtb16 %0, %1" rotation "\" : \"=r\"(shorts) : \"r\"(word));\n"   \
                  "    return shorts;\n")
#define SIGNED(v) "(int32x4_t)(" v ")"
#define RESIZING(narrow, size, sign, vector)                                                       \
    MACRO("load_" narrow, "i32x4", "(p)", "(($i32x4)vldr" size "q_" sign "32(p))"),                \
        MACRO("store_" narrow, "i32x4", "(p, v)", "vstr" size "q_" sign "32(p, (" vector ")(v))")
#define FIRST_LANES(type, suffix, vector)                                                          \
    MACRO("load_first", type, "(p, n)",                                                            \
          "((${type})vldrwq_z_" suffix "(p, vctp32q((uint32_t)(n))))"),                            \
        MACRO("store_first", type, "(p, v, n)",                                                    \
              "vstrwq_p_" suffix "(p, (" vector ")(v), vctp32q((uint32_t)(n)))")

#define COMPARISON(operation, instruction, first, second)                                          \
    MACRO(operation, "f32x4", "(a, b)",                                                            \
          "$mask(vcmp" instruction "q_f32((float32x4_t)(" first "), (float32x4_t)(" second ")))"), \
        MACRO(operation, "i32x4 boolx4", "(a, b)",                                                 \
              "$mask(vcmp" instruction "q_s32(" SIGNED(first) ", " SIGNED(second) "))")
#define EXTREME(operation, first, second)                                                          \
    DEFINITION(operation, "f32x4",                                                                 \
               "$inline static inline $f32x4 $$($f32x4 a, $f32x4 b) {\n"                           \
               "    return vpselq_f32(a, b, vcmpgtq_f32(" first ", " second "));\n}")

// clang-format off
static const Helper table[] = {
    /* The compilers' builtin would call libm, to set errno. */
    WITH_ASSEMBLY("sqrt", "f32", "float $$(float x)",
        "#if defined(__ARM_FP)\n"
        "    __asm__(\"vsqrt.f32 %0, %0\" : \"+t\"(x));\n"
        "    return x;\n"
        "#else\n"
        "    return __builtin_sqrtf(x);\n"
        "#endif\n"),
    MACRO("sqrt", "f64", "(x)", "__builtin_sqrt(x)"),

    WIDEN_BYTES("even_bytes", ""),
    WIDEN_BYTES("odd_bytes", ", ror #8"),
    MACRO("add_dot_shorts", "i32", "(c, a, b)", "__builtin_arm_smlad(a, b, c)"),

    MACRO("add_dot_across", "i32", "(c, a, b)", "vmladavaq_s8(c, (int8x16_t)(a), (int8x16_t)(b))"),
    MACRO("multiply_high", "i32x4", "(a, b)", "(($i32x4)vmulhq_s32(" SIGNED("a") ", " SIGNED("b") "))"),
    MACRO("min", "i32x4", "(a, b)", "(($i32x4)vminq_s32(" SIGNED("a") ", " SIGNED("b") "))"),
    MACRO("max", "i32x4", "(a, b)", "(($i32x4)vmaxq_s32(" SIGNED("a") ", " SIGNED("b") "))"),
    /* GCC 12 makes wrong code of the operators on floats, and Helium's own `less` holds for a NaN. */
    MACRO("mask", "", "(lanes)", "(($boolx4)vpselq_s32(vdupq_n_s32(-1), vdupq_n_s32(0), lanes))"),
    COMPARISON("equal", "eq", "a", "b"),
    COMPARISON("not_equal", "ne", "a", "b"),
    COMPARISON("less", "gt", "b", "a"),
    COMPARISON("less_equal", "ge", "b", "a"),
    EXTREME("min", "b", "a"),
    EXTREME("max", "a", "b"),
    MACRO("fma", "f32x4", "(a, b, c)",
        "(($f32x4)vfmaq_f32((float32x4_t)(c), (float32x4_t)(a), (float32x4_t)(b)))"),
    DEFINITION("sqrt", "f32x4",
        "$inline static inline $f32x4 $$($f32x4 x) {\n"
        "    return ($f32x4){{each:$sqrt_f32(x[#])}};\n"
        "}"),
    MACRO("load", "f32x4", "(p)", "(($f32x4)vldrwq_f32(p))"),
    MACRO("load", "i32x4", "(p)", "(($i32x4)vldrwq_s32(p))"),
    MACRO("store", "f32x4", "(p, v)", "vstrwq_f32(p, (float32x4_t)(v))"),
    MACRO("store", "i32x4", "(p, v)", "vstrwq_s32(p, " SIGNED("v") ")"),
    FIRST_LANES("f32x4", "f32", "float32x4_t"),
    FIRST_LANES("i32x4", "s32", "int32x4_t"),
    RESIZING("i8", "b", "s", "int32x4_t"),
    RESIZING("u8", "b", "u", "uint32x4_t"),
    RESIZING("i16", "h", "s", "int32x4_t"),
    RESIZING("u16", "h", "u", "uint32x4_t"),
    {0}};
// clang-format on

const Dialect *cortex_dialect(InstructionSet set) {
    static const Dialect dsp = {table, "a Cortex-M with DSP instructions",
                                "defined(__ARM_FEATURE_SIMD32)", .is_gnu = true,
                                .keeps_all_passes = true};
    static const Dialect helium = {table,
                                   "a Cortex-M with Helium for floats",
                                   "(defined(__ARM_FEATURE_MVE) && __ARM_FEATURE_MVE & 2)",
                                   "\n#include <arm_mve.h>\n",
                                   .is_gnu = true,
                                   .compares_by_helpers = true,
                                   .gcc_scheduling = ", \"no-schedule-insns\""};
    return set == ISA_HELIUM ? &helium : &dsp;
}
