/* The plain description (runtime/host/model.h) of a module. It is made in two steps, since passes
 * may drop the whole-sequence form that gives an entry's signature. */
#ifndef SLUICE_DRIVER_DESCRIBE_H
#define SLUICE_DRIVER_DESCRIBE_H

#include "ir/array.h"
#include "runtime/host/model.h"

typedef VECTOR(const Parameter *) Parameters;

/* Before the passes: signatures, dimensions and requirements. */
Model *describe_entries(const Module *module);
/* After them: each entry's calls, the weights and their config. */
void describe_calls(Model *model, const Module *module, Parameters parameters);

/* Those from checkpoints that some function reads, in the order of their declaration. */
Parameters parameters_read(const Module *module);

Role call_role(CallKind kind);
HostType host_type_of(Element element);

/* The array's type and shape, without data. */
HostTensor tensor_like(const Array *array);
/* Gives `array` the tensor's type, shape and values. */
bool array_from_tensor(Array *array, const HostTensor *tensor, Error *error);
/* An array of the type, which holds the native elements at `memory`. */
bool array_from_native(Array *array, const Type *type, const Bindings *bindings, const void *memory,
                       Error *error);

/* The same two ways for a parameter, which may be stored in halves. */
bool array_from_stored(Array *array, const Parameter *parameter, const void *memory, Error *error);
void array_write_stored(const Array *array, const Parameter *parameter, void *memory);

#endif
