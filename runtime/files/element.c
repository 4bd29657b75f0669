#include "runtime/files/element.h"

#include <float.h>
#include <inttypes.h>
#include <stdlib.h>

static void use_decimal_point(char *text) {
    char *mark = text + strspn(text, "-0123456789");
    if (!*mark || *mark == 'e') return;
    const char *fraction = mark + strcspn(mark, "0123456789");
    *mark = '.';
    memmove(mark + 1, fraction, strlen(fraction) + 1);
}

static void print_real(double value, bool is_double, char *text) {
    if (!isfinite(value)) {
        const char *word = isnan(value) ? "nan" : value < 0 ? "-inf" : "inf";
        memcpy(text, word, strlen(word) + 1);
        return;
    }
    int most = is_double ? DBL_DECIMAL_DIG : FLT_DECIMAL_DIG;
    for (int digits = most - 2; digits <= most; digits++) {
        snprintf(text, HOST_ELEMENT_TEXT_SIZE, "%.*g", digits, value);
        double read_back = strtod(text, NULL);
        if ((is_double ? read_back : (float)read_back) == value) break;
    }
    use_decimal_point(text);
}

void host_element_print(const HostTensor *tensor, size_t index, char text[HOST_ELEMENT_TEXT_SIZE]) {
    HostElement element = host_element(tensor, index);
    if (element.held_as == HELD_AS_REAL)
        print_real(element.real, tensor->type == ELEMENT_F64, text);
    else if (element.held_as == HELD_AS_INTEGER)
        snprintf(text, HOST_ELEMENT_TEXT_SIZE, "%" PRId64, element.integer);
    else
        snprintf(text, HOST_ELEMENT_TEXT_SIZE, "%" PRIu64, element.huge);
}
