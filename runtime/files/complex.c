#include "runtime/files/complex.h"

void tensor_declare_complex(HostTensor *tensor) {
    if (tensor->rank == HOST_MAX_RANK) {
        tensor->refusal = "has too many dimensions for a complex tensor";
        return;
    }
    tensor->shape[tensor->rank++] = COMPLEX_PARTS;
    tensor->is_complex = true;
}

bool tensor_promote_to_complex(TensorStore *store, const HostTensor *tensor, HostTensor *promoted,
                               Error *error) {
    HostTensor real;
    if (!tensor_convert(store, tensor, ELEMENT_F32, &real, error)) return false;
    *promoted = real;
    tensor_declare_complex(promoted);
    if (promoted->refusal) return true;
    float *pairs = tensor_allocate(store, promoted, error);
    for (int64_t i = 0, count = tensor_element_count(&real); pairs && i < count; i++) {
        pairs[COMPLEX_PARTS * i] = ((const float *)real.data)[i];
        pairs[COMPLEX_PARTS * i + 1] = 0;
    }
    return pairs != NULL;
}
