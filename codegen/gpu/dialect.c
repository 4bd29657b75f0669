/* The C that is both CUDA C++ and OpenCL C. The C printer writes it, with these macros for what the
 * two spell differently. Neither has the standard headers. */
#include "codegen/c/helpers.h"

#define SCALARS "f32 f64 u8 i32 i64"
#define BITS_AS(type, to, from)                                                                    \
    DEFINITION("bits_as", type,                                                                    \
               "INLINE " to " $$(" from " x) {\n    union { " from " from; " to                    \
               " to; } both = {x};\n    return both.to;\n}")

// clang-format off
static const Helper helpers[] = {
    DEFINITION("min", SCALARS, "INLINE {element} $$({element} a, {element} b) { return a < b ? a : b; }"),
    DEFINITION("max", SCALARS, "INLINE {element} $$({element} a, {element} b) { return a > b ? a : b; }"),
    BITS_AS("f32", "float", "int32_t"),
    BITS_AS("f64", "double", "int64_t"),
    BITS_AS("i32", "int32_t", "float"),
    BITS_AS("i64", "int64_t", "double"),
    MACRO("pragma", "", "(text)", "_Pragma(#text)"),
    MACRO("unroll", "", "(n)", "$pragma(unroll n)"),
    MACRO("rolled", "", "", "$pragma(unroll 1)"),
    MACRO("sqrt", "f32 f64", "(x)", "sqrt(({element})(x))"),
    MACRO("fma", "f32 f64", "(a, b, c)", "fma(({element})(a), ({element})(b), ({element})(c))"),
    {0}};

static const char prelude[] =
    "#ifdef __OPENCL_VERSION__\n"
    "#pragma OPENCL FP_CONTRACT OFF\n"
    "#ifdef cl_khr_fp64\n"
    "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n"
    "#endif\n"
    "#define KERNEL __kernel __attribute__((reqd_work_group_size(256, 1, 1)))\n"
    "#define INLINE static inline\n"
    "#define GLOBAL __global\n"
    "#define SHARED __local\n"
    "#define THREAD get_local_id(0)\n"
    "#define GROUP get_group_id(0)\n"
    "#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)\n"
    "#define int64_t long\n"
    "#define uint64_t unsigned long\n"
    "#else /* Compile this with --fmad=false, since every operation rounds as it is written. */\n"
    "#define KERNEL extern \"C\" __global__ __launch_bounds__(256, 1)\n"
    "#define INLINE static __device__ __forceinline__\n"
    "#define GLOBAL\n"
    "#define SHARED __shared__\n"
    "#define THREAD threadIdx.x\n"
    "#define GROUP blockIdx.x\n"
    "#define BARRIER() __syncthreads()\n"
    "#define int64_t long long\n"
    "#define uint64_t unsigned long long\n"
    "#define restrict __restrict__\n"
    "#ifndef INFINITY\n"
    "#define INFINITY __int_as_float(0x7f800000)\n"
    "#define NAN __int_as_float(0x7fc00000)\n"
    "#endif\n"
    "#endif\n"
    "#define int8_t signed char\n"
    "#define uint8_t unsigned char\n"
    "#define int16_t short\n"
    "#define uint16_t unsigned short\n"
    "#define int32_t int\n"
    "#define uint32_t unsigned\n"
    "#ifndef INT32_MAX\n"
    "#define INT32_MAX 0x7fffffff\n"
    "#define INT32_MIN (-INT32_MAX - 1)\n"
    "#define INT64_C(x) ((int64_t)(x))\n"
    "#define INT64_MIN (-INT64_C(0x7fffffffffffffff) - 1)\n"
    "#endif\n";
// clang-format on

const Dialect *gpu_dialect(void) {
    static const Dialect dialect = {helpers, .headers = prelude, .is_gpu = true};
    return &dialect;
}
