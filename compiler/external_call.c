/* Calls a C function of any signature for the interpreter, through libffi if it was built in. */
#include "compiler/externals.h"

#ifdef SLUICE_HAS_FFI

#include <ffi.h>
#include <string.h>

enum { MOST_ARGUMENTS = 127 }; /* what every C compiler must take */

/* Room for any argument or result. */
typedef union Native {
    double real;
    int64_t integer;
    ffi_sarg widened; /* how a narrow integer is returned */
} Native;

typedef struct NativeType {
    ffi_type *type;
    Element element;
} NativeType;

static NativeType type_of(char letter) {
    switch (letter) {
    case 'f': return (NativeType){&ffi_type_float, ELEMENT_F32};
    case 'd': return (NativeType){&ffi_type_double, ELEMENT_F64};
    case 'c': return (NativeType){&ffi_type_sint8, ELEMENT_I8};
    case 'C': return (NativeType){&ffi_type_uint8, ELEMENT_U8};
    case 's': return (NativeType){&ffi_type_sint16, ELEMENT_I16};
    case 'S': return (NativeType){&ffi_type_uint16, ELEMENT_U16};
    case 'i': return (NativeType){&ffi_type_sint32, ELEMENT_I32};
    case 'l': return (NativeType){&ffi_type_sint64, ELEMENT_I64};
    default: return (NativeType){&ffi_type_uint8, ELEMENT_BOOL};
    }
}

static Scalar from_result(Element element, Native value) {
    if (element_is_float(element) || element == ELEMENT_I64) return scalar_load(element, &value, 0);
    return scalar_convert(ELEMENT_I64, element, (Scalar){.integer = value.widened});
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
        NativeType native = type_of(external->signature[i + 1]);
        types[i] = native.type;
        scalar_store(native.element, &values[i], 0, arguments[i]);
        pointers[i] = &values[i];
    }
    ffi_cif call;
    if (ffi_prep_cif(&call, FFI_DEFAULT_ABI, (unsigned)external->arity,
                     type_of(external->signature[0]).type, types) != FFI_OK)
        return false;
    ffi_call(&call, function, &returned, pointers);
    *result = from_result(type_of(external->signature[0]).element, returned);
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
