/* What torch.save writes: a pickle, whose tensors are views of storages that lie outside it.
 * pytorch.c finds the pickle and the storages, pytorch_names.c finds the tensors in the pickle, and
 * pytorch_tensor.c makes each of them. */
#ifndef SLUICE_RUNTIME_FILES_FORMAT_PYTORCH_H
#define SLUICE_RUNTIME_FILES_FORMAT_PYTORCH_H

#include "runtime/files/format/pickle.h"
#include "runtime/files/format/zip.h"

#define SAVE_STATE_DICT "save its state_dict() instead"

typedef struct TorchType {
    const char *storage, *dtype; /* the names of its storage's class and of its own */
    int bytes;
    Element element; /* ELEMENT_COUNT if Sluice lacks it */
    bool is_complex;
} TorchType;

typedef struct TorchStorage {
    const TorchType *type;
    const unsigned char *bytes; /* NULL until it is found in the file */
    uint64_t size;
} TorchStorage;

typedef struct TorchFile {
    Reading *reading;
    Map storages;    /* by their keys */
    uint64_t copied; /* bytes, for the tensors that weren't contiguous */
} TorchFile;

/* Whether the archive has a pickle where torch.save puts it. */
bool pytorch_is_archive(ZipMembers members);
bool pytorch_read_archive(Reading *reading, ZipMembers members);

/* The legacy format also has persistent values for the classes of modules. */
bool is_torch_storage(const Pickled *value);
/* The storage that a persistent value stands for, which is added to the file if it is new. NULL
 * after an error. */
TorchStorage *torch_storage(TorchFile *file, const Pickled *persistent);
/* Whether the value is a call of one of the functions with which PyTorch rebuilds tensors. */
bool is_torch_tensor(const Pickled *value);
/* Fills in a tensor that has its name. One that can't be used gets a refusal. */
bool torch_tensor(TorchFile *file, const Pickled *call, HostTensor *tensor);

/* Refuses a pickle that calls anything but the makers of tensors and of plain data. */
bool torch_check_calls(Reading *reading, const Pickle *pickle);
/* Adds the tensors under `root` to the file, each named by the keys that lead to it. */
bool torch_add_tensors(TorchFile *file, Pickled *root);

#endif
