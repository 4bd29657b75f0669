#include "python/extension/describe.h"

typedef PyObject *DescribeItem(const void *items, int position);

static PyObject *describe_all(const void *items, int count, DescribeItem *describe) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *item = describe(items, i);
        if (!item || PyTuple_SetItem(tuple, i, item) != 0) Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *extent_at(const void *items, int position) {
    int64_t extent = ((const int64_t *)items)[position];
    return extent == SLUICE_UNKNOWN_SIZE ? Py_NewRef(Py_None) : PyLong_FromLongLong(extent);
}

static PyObject *dimension_at(const void *items, int position) {
    const sluice_dimension_info *dimension =
        ((const sluice_dimension_info *const *)items)[position];
    return Py_BuildValue("sLL", dimension->name, (long long)dimension->least,
                         (long long)dimension->most);
}

static PyObject *tensor_at(const void *items, int position) {
    const sluice_tensor_info *tensor = ((const sluice_tensor_info *const *)items)[position];
    return Py_BuildValue("ssiN", tensor->name, tensor->type_text, (int)tensor->type,
                         describe_all(tensor->shape, tensor->rank, extent_at));
}

PyObject *describe_entry(const sluice_entry_info *entry) {
    return Py_BuildValue(
        "ssNNNL", entry->name, entry->signature,
        describe_all((const void *)entry->dimensions, entry->dimension_count, dimension_at),
        describe_all((const void *)entry->arguments, entry->argument_count, tensor_at),
        describe_all((const void *)entry->results, entry->own_result_count, tensor_at),
        (long long)entry->sample_rate);
}

static PyObject *entry_at(const void *items, int position) {
    return describe_entry(((const sluice_entry_info *const *)items)[position]);
}

PyObject *describe_model(const sluice_description *description) {
    return Py_BuildValue(
        "NN", describe_all((const void *)description->entries, description->entry_count, entry_at),
        describe_all((const void *)description->parameters, description->parameter_count,
                     tensor_at));
}
