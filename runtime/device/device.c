/* Gives each call its memory on the device, and passes its commands to a driver.
 *
 * An address that `use` returns has the number of that use in its upper bits, and an offset in the
 * others. Generated code adds to it as to any pointer, and never follows it. */
#include "driver.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { OFFSET_BITS = 44 };

#define LIST(type)                                                                                 \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }
/* Makes the list this long, and zeroes the items that it has never had. */
#define RESIZE(device, list, wanted)                                                               \
    (reserve(device, &(list).items, &(list).capacity, wanted, sizeof *(list).items) &&             \
     ((list).count = (wanted), true))

/* The host's memory that has a copy on the device. Calls have written from `first` to `end` of it.
 */
typedef struct Kept {
    uintptr_t start;
    size_t bytes, first, end;
    void *buffer;
} Kept;

/* The memory of one `use`. Its spare buffer serves the same use of every call, so that a call that
 * is repeated has the same addresses. */
typedef struct Use {
    Place place;
    void *result; /* where it is copied when the call ends, or NULL */
    size_t bytes;
    void *spare;
    size_t spare_bytes;
} Use;

typedef struct Program {
    const char *source;
    void *compiled;
    LIST(void *) kernels; /* by number, and NULL until one is launched */
} Program;

typedef struct Device {
    sluice_device table;
    const Driver *driver;
    void *self;
    bool is_open;
    pthread_mutex_t turn;
    pthread_key_t stream; /* the one that each thread has chosen, if any */
    Failure failure;
    LIST(Kept) kept; /* in the order of their starts */
    LIST(Use) uses;
    LIST(Place) places;
    LIST(Program) programs;
    Program *program; /* of the call that has begun */
    Use scratch;
} Device;

static bool reserve(Device *device, void *items, size_t *capacity, size_t count, size_t size) {
    if (count <= *capacity) return true;
    char *memory = NULL;
    memcpy(&memory, items, sizeof memory);
    memory = realloc(memory, 2 * count * size);
    if (!memory) return sluice_driver_fail(&device->failure, "out of memory");
    memset(memory + *capacity * size, 0, (2 * count - *capacity) * size);
    memcpy(items, &memory, sizeof memory);
    *capacity = 2 * count;
    return true;
}

static bool is_sound(const Device *device) {
    return !device->failure.has_happened;
}

static Device *enter(void *self) {
    Device *device = self;
    pthread_mutex_lock(&device->turn);
    device->failure.has_happened = false;
    if (device->driver->enter) device->driver->enter(device->self);
    void *stream = pthread_getspecific(device->stream);
    if (stream) device->driver->set_stream(device->self, stream);
    return device;
}

static const char *leave(Device *device) {
    const char *message = is_sound(device) ? NULL : device->failure.message;
    if (device->driver->leave) device->driver->leave(device->self);
    pthread_mutex_unlock(&device->turn);
    return message;
}

/* Kept memory */

/* How many of the kept regions start at the address or before it. */
static size_t kept_before(const Device *device, uintptr_t address) {
    size_t low = 0, high = device->kept.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (device->kept.items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static Kept *find_kept(const Device *device, const void *memory) {
    size_t count = kept_before(device, (uintptr_t)memory);
    Kept *kept = count ? &device->kept.items[count - 1] : NULL;
    return kept && (uintptr_t)memory - kept->start < kept->bytes ? kept : NULL;
}

static void drop(Device *device, const void *memory) {
    Kept *kept = find_kept(device, memory);
    if (!kept) return;
    device->driver->release(device->self, kept->buffer);
    memmove(kept, kept + 1,
            (size_t)(device->kept.items + --device->kept.count - kept) * sizeof *kept);
}

static void keep(Device *device, const void *memory, size_t bytes) {
    drop(device, memory);
    size_t place = kept_before(device, (uintptr_t)memory), count = device->kept.count;
    void *buffer = device->driver->allocate(device->self, bytes);
    if (buffer) device->driver->write(device->self, (Place){buffer, 0}, memory, bytes);
    if (!is_sound(device) || !RESIZE(device, device->kept, count + 1)) {
        if (buffer) device->driver->release(device->self, buffer);
        return;
    }
    Kept *kept = &device->kept.items[place];
    memmove(kept + 1, kept, (count - place) * sizeof *kept);
    *kept = (Kept){(uintptr_t)memory, bytes, bytes, 0, buffer};
}

const char *sluice_device_keep(const sluice_device *table, const void *memory, size_t bytes) {
    Device *device = enter(table->self);
    if (bytes) keep(device, memory, bytes);
    return leave(device);
}

const char *sluice_device_fetch(const sluice_device *table, void *memory) {
    Device *device = enter(table->self);
    const Kept *kept = find_kept(device, memory);
    if (kept && kept->first < kept->end)
        device->driver->read(device->self,
                             (char *)memory - ((uintptr_t)memory - kept->start) + kept->first,
                             (Place){kept->buffer, (int64_t)kept->first}, kept->end - kept->first);
    return leave(device);
}

void sluice_device_drop(const sluice_device *table, const void *memory) {
    if (!table || !memory) return;
    Device *device = enter(table->self);
    drop(device, memory);
    leave(device);
}

const char *sluice_device_wait(const sluice_device *table) {
    Device *device = enter(table->self);
    device->driver->submit(device->self, true);
    return leave(device);
}

void sluice_device_set_stream(const sluice_device *table, void *stream) {
    /* CUDA also knows the default stream as 1. */
    void *const by_default = (void *)1; // NOLINT(performance-no-int-to-ptr)
    const Device *device = table->self;
    if (device->driver->set_stream)
        pthread_setspecific(device->stream, stream ? stream : by_default);
}

/* A call */

static void begin(void *self, const char *source) {
    Device *device = enter(self);
    size_t count = device->programs.count, index = 0;
    device->uses.count = 0;
    while (index < count && device->programs.items[index].source != source)
        index++;
    if (index == count && !RESIZE(device, device->programs, count + 1)) return;
    device->program = &device->programs.items[index];
    device->program->source = source;
}

static Place spare_place(Device *device, Use *use, size_t bytes) {
    if (use->spare && use->spare_bytes >= bytes) return (Place){use->spare, 0};
    if (use->spare) device->driver->release(device->self, use->spare);
    use->spare_bytes = bytes ? bytes : 1;
    use->spare = device->driver->allocate(device->self, use->spare_bytes);
    return (Place){use->spare, 0};
}

static Place kept_place(Device *device, Kept *kept, const void *memory, size_t bytes,
                        int64_t access) {
    size_t offset = (uintptr_t)memory - kept->start;
    if (bytes > kept->bytes - offset)
        sluice_driver_fail(&device->failure,
                           "only a part of a call's tensor is kept on the device");
    if (access & SLUICE_WRITES && is_sound(device)) {
        if (offset < kept->first) kept->first = offset;
        if (offset + bytes > kept->end) kept->end = offset + bytes;
    }
    return (Place){kept->buffer, (int64_t)offset};
}

static Place find_place(Device *device, Use *use, const void *memory, int64_t access) {
    const Driver *driver = device->driver;
    if (!access) return spare_place(device, &device->scratch, use->bytes);
    Kept *kept = find_kept(device, memory);
    if (kept) return kept_place(device, kept, memory, use->bytes, access);
    if (use->bytes && driver->owns && driver->owns(device->self, memory))
        return (Place){(void *)memory, 0};
    Place place = spare_place(device, use, use->bytes);
    if (use->bytes && access & SLUICE_READS && is_sound(device))
        driver->write(device->self, place, memory, use->bytes);
    if (use->bytes && access & SLUICE_WRITES) use->result = (void *)memory;
    return place;
}

static void *use(void *self, const void *memory, int64_t bytes, int64_t access) {
    Device *device = self;
    size_t number = device->uses.count + 1;
    if (is_sound(device) && RESIZE(device, device->uses, number)) {
        Use *latest = &device->uses.items[number - 1];
        latest->result = NULL;
        latest->bytes = (size_t)bytes;
        latest->place = find_place(device, latest, memory, access);
    }
    return (void *)((uintptr_t)number << OFFSET_BITS); // NOLINT(performance-no-int-to-ptr)
}

/* An address may lie before its memory, if a kernel adds to it. */
static Place place_of(const Device *device, int64_t address) {
    int64_t number = (address + (INT64_C(1) << (OFFSET_BITS - 1))) >> OFFSET_BITS;
    Place place = device->uses.items[number - 1].place;
    place.offset += address - (number << OFFSET_BITS);
    return place;
}

static void *find_kernel(Device *device, const char *name, size_t number) {
    Program *program = device->program;
    if (!program->compiled)
        program->compiled = device->driver->compile(device->self, program->source);
    if (!program->compiled ||
        (number >= program->kernels.count && !RESIZE(device, program->kernels, number + 1)))
        return NULL;
    void **kernel = &program->kernels.items[number];
    if (!*kernel) *kernel = device->driver->find(device->self, program->compiled, name);
    return *kernel;
}

static void launch(void *self, const char *name, int64_t number, const int64_t *words) {
    Device *device = self;
    int64_t groups = words[SLUICE_LAUNCH_GROUPS], count = words[SLUICE_LAUNCH_ADDRESSES];
    const int64_t *addresses = words + SLUICE_LAUNCH_WORDS;
    if (groups > INT32_MAX)
        sluice_driver_fail(&device->failure, "the kernel %s has too many groups", name);
    void *kernel =
        is_sound(device) && groups > 0 ? find_kernel(device, name, (size_t)number) : NULL;
    if (!kernel || !RESIZE(device, device->places, (size_t)count)) return;
    for (int64_t i = 0; i < count; i++)
        device->places.items[i] = place_of(device, addresses[i]);
    device->driver->launch(device->self,
                           &(Launch){kernel, groups, (int)count, (int)words[SLUICE_LAUNCH_SIZES],
                                     device->places.items, addresses + count});
}

static void multiply(void *self, const int64_t *words) {
    Device *device = self;
    if (!is_sound(device)) return;
    Product product = {place_of(device, words[SLUICE_PRODUCT_A]),
                       place_of(device, words[SLUICE_PRODUCT_B]),
                       place_of(device, words[SLUICE_PRODUCT_C]),
                       words[SLUICE_PRODUCT_BATCH],
                       words[SLUICE_PRODUCT_M],
                       words[SLUICE_PRODUCT_N],
                       words[SLUICE_PRODUCT_K],
                       words[SLUICE_PRODUCT_TURNS_A],
                       words[SLUICE_PRODUCT_TURNS_B],
                       words[SLUICE_PRODUCT_ALLOWS_TF32]};
    device->driver->multiply(device->self, &product);
}

static void read_memory(void *self, void *to, const void *from, int64_t bytes) {
    Device *device = self;
    if (is_sound(device))
        device->driver->read(device->self, to, place_of(device, (int64_t)(uintptr_t)from),
                             (size_t)bytes);
    if (!is_sound(device)) memset(to, 0, (size_t)bytes);
}

static const char *end(void *self, int64_t has_succeeded) {
    Device *device = self;
    device->driver->submit(device->self, false);
    for (size_t i = 0; has_succeeded && is_sound(device) && i < device->uses.count; i++) {
        const Use *each = &device->uses.items[i];
        if (each->result)
            device->driver->read(device->self, each->result, each->place, each->bytes);
    }
    return leave(device);
}

/* Opening and closing */

/* Gives -1 for no number, and -2 for a wrong one. */
static int parse_number(const char *text) {
    if (!*text) return -1;
    size_t digits = strspn(text + 1, "0123456789");
    return digits && digits < 6 && !text[1 + digits] ? (int)strtol(text + 1, NULL, 10) : -2;
}

static const Driver *driver_named(const char *name) {
    size_t length = strcspn(name, ":");
    if (length == strlen("cuda") && !strncmp(name, "cuda", length)) return &sluice_cuda_driver;
    return length == strlen("opencl") && !strncmp(name, "opencl", length) ? &sluice_opencl_driver
                                                                          : NULL;
}

const char *sluice_device_check_name(const char *name) {
    if (driver_named(name) && parse_number(name + strcspn(name, ":")) >= -1) return NULL;
    return "a GPU is cuda or opencl, with an optional number, as in cuda:1";
}

const char *sluice_device_open(const char *name, sluice_device **table) {
    *table = NULL;
    if (sluice_device_check_name(name)) return sluice_device_check_name(name);
    const Driver *driver = driver_named(name);
    int number = parse_number(name + strcspn(name, ":"));
    Device *device = calloc(1, sizeof *device + driver->size);
    if (!device || pthread_key_create(&device->stream, NULL) != 0) {
        free(device);
        return "there is no room for another device";
    }
    device->table = (sluice_device){SLUICE_DEVICE_VERSION, device, begin, use, launch, multiply,
                                    read_memory,           end};
    device->driver = driver;
    device->self = device + 1;
    pthread_mutex_init(&device->turn, NULL);
    *table = &device->table;
    driver->open(device->self, number, &device->failure);
    device->is_open = is_sound(device);
    return device->is_open ? NULL : device->failure.message;
}

static void release_all(Device *device) {
    const Driver *driver = device->driver;
    driver->submit(device->self, true);
    for (size_t i = 0; i < device->kept.count; i++)
        driver->release(device->self, device->kept.items[i].buffer);
    for (size_t i = 0; i < device->uses.capacity; i++)
        if (device->uses.items[i].spare) driver->release(device->self, device->uses.items[i].spare);
    if (device->scratch.spare) driver->release(device->self, device->scratch.spare);
    for (size_t i = 0; i < device->programs.count; i++) {
        Program *program = &device->programs.items[i];
        if (program->compiled)
            driver->unload(device->self, program->compiled, program->kernels.items,
                           program->kernels.count);
        free(program->kernels.items);
    }
}

void sluice_device_destroy(sluice_device *table) {
    if (!table) return;
    Device *device = table->self;
    if (device->is_open) {
        release_all(enter(device));
        leave(device);
    }
    device->driver->close(device->self);
    pthread_key_delete(device->stream);
    pthread_mutex_destroy(&device->turn);
    free(device->kept.items);
    free(device->uses.items);
    free(device->places.items);
    free(device->programs.items);
    free(device);
}
