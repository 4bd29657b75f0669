/* Calls a C function of any signature for the interpreter, through libffi if it was built in. */
#include "compiler/externals.h"

#ifdef SLUICE_HAS_FFI

#include <ffi.h>
#include <string.h>

enum { MOST_ARGUMENTS = 127 }; /* what every C compiler must take */

typedef union Native {
    float f;
    double d;
    int32_t i;
    int64_t l;
    bool b;
    ffi_sarg widened; /* how a narrow integer is returned */
} Native;

static ffi_type *type_of(char letter) {
    switch (letter) {
    case 'f': return &ffi_type_float;
    case 'd': return &ffi_type_double;
    case 'i': return &ffi_type_sint32;
    case 'l': return &ffi_type_sint64;
    default: return &ffi_type_uint8;
    }
}

static Native to_native(char letter, Scalar value) {
    switch (letter) {
    case 'f': return (Native){.f = (float)value.real};
    case 'd': return (Native){.d = value.real};
    case 'i': return (Native){.i = (int32_t)value.integer};
    case 'l': return (Native){.l = value.integer};
    default: return (Native){.b = value.integer != 0};
    }
}

static Scalar from_result(char letter, Native value) {
    switch (letter) {
    case 'f': return (Scalar){.real = value.f};
    case 'd': return (Scalar){.real = value.d};
    case 'i': return (Scalar){.integer = (int32_t)value.widened};
    case 'l': return (Scalar){.integer = value.l};
    default: return (Scalar){.integer = (uint8_t)value.widened != 0};
    }
}

bool externals_check_callable(const Externals *externals, Error *error) {
    (void)externals, (void)error;
    return true;
}

bool externals_call(void *context, const External *external, const Scalar *arguments,
                    Scalar *result) {
    const Externals *externals = context;
    void (*function)(void) = NULL;
    EACH (i, externals->functions)
        if (string_equal(externals->functions.items[i].external->symbol, external->symbol))
            memcpy(&function, &externals->functions.items[i].address, sizeof function);
    if (!function || external->arity > MOST_ARGUMENTS) return false;
    ffi_type *types[MOST_ARGUMENTS];
    Native values[MOST_ARGUMENTS], returned = {0};
    void *pointers[MOST_ARGUMENTS];
    for (int i = 0; i < external->arity; i++) {
        types[i] = type_of(external->signature[i + 1]);
        values[i] = to_native(external->signature[i + 1], arguments[i]);
        pointers[i] = &values[i];
    }
    ffi_cif call;
    if (ffi_prep_cif(&call, FFI_DEFAULT_ABI, (unsigned)external->arity,
                     type_of(external->signature[0]), types) != FFI_OK)
        return false;
    ffi_call(&call, function, &returned, pointers);
    *result = from_result(external->signature[0], returned);
    return true;
}

#else

bool externals_check_callable(const Externals *externals, Error *error) {
    return !externals->functions.count ||
           fail_as(error, FAULT_INTERNAL,
                   "the interpreter can't call `%s`: this sluice was built without libffi; install "
                   "it (libffi-dev on Debian and Ubuntu) and build it again",
                   externals->functions.items[0].external->symbol);
}

bool externals_call(void *context, const External *external, const Scalar *arguments,
                    Scalar *result) {
    (void)context, (void)external, (void)arguments, (void)result;
    return false;
}

#endif
