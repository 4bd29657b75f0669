/* The driver for CUDA: NVRTC compiles the kernels, and cuBLAS does the products. It declares what
 * it uses of them, so that building needs no toolkit.
 *
 * Commands are recorded, and run when they are submitted. A list of them that comes a second time
 * is captured as a graph, which from then on takes one launch. */
#include "driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// clang-format off
#define CUDA_FUNCTIONS(X) \
    X(cuInit, unsigned) \
    X(cuGetErrorString, int, const char **) \
    X(cuDeviceGetCount, int *) \
    X(cuDeviceGet, int *, int) \
    X(cuDeviceGetAttribute, int *, int, int) \
    X(cuDevicePrimaryCtxRetain, void **, int) \
    X(cuDevicePrimaryCtxRelease_v2, int) \
    X(cuCtxPushCurrent_v2, void *) \
    X(cuCtxPopCurrent_v2, void **) \
    X(cuStreamCreate, void **, unsigned) \
    X(cuStreamDestroy_v2, void *) \
    X(cuStreamSynchronize, void *) \
    X(cuStreamBeginCapture_v2, void *, int) \
    X(cuStreamEndCapture, void *, void **) \
    X(cuGraphInstantiateWithFlags, void **, void *, unsigned long long) \
    X(cuGraphLaunch, void *, void *) \
    X(cuGraphDestroy, void *) \
    X(cuGraphExecDestroy, void *) \
    X(cuMemAlloc_v2, void **, size_t) \
    X(cuMemFree_v2, void *) \
    X(cuMemcpyHtoDAsync_v2, void *, const void *, size_t, void *) \
    X(cuMemcpyDtoHAsync_v2, void *, const void *, size_t, void *) \
    X(cuPointerGetAttribute, void *, int, const void *) \
    X(cuModuleLoadData, void **, const void *) \
    X(cuModuleGetFunction, void **, void *, const char *) \
    X(cuModuleUnload, void *) \
    X(cuLaunchKernel, void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *, void **, void **)
#define NVRTC_FUNCTIONS(X) \
    X(nvrtcCreateProgram, void **, const char *, const char *, int, const char *const *, const char *const *) \
    X(nvrtcCompileProgram, void *, int, const char *const *) \
    X(nvrtcGetProgramLogSize, void *, size_t *) \
    X(nvrtcGetProgramLog, void *, char *) \
    X(nvrtcGetCUBINSize, void *, size_t *) \
    X(nvrtcGetCUBIN, void *, char *) \
    X(nvrtcDestroyProgram, void **)
#define CUBLAS_FUNCTIONS(X) \
    X(cublasCreate_v2, void **) \
    X(cublasDestroy_v2, void *) \
    X(cublasSetStream_v2, void *, void *) \
    X(cublasSetWorkspace_v2, void *, void *, size_t) \
    X(cublasSetMathMode, void *, int) \
    X(cublasSgemmStridedBatched, void *, int, int, int, int, int, const float *, const void *, int, long long, \
      const void *, int, long long, const float *, void *, int, long long, int)
// clang-format on

enum {
    OUT_OF_MEMORY = 2,
    NO_DEVICE = 100,
    CAPABILITY_MAJOR = 75,
    CAPABILITY_MINOR = 76,
    STREAM_NON_BLOCKING = 1,
    CAPTURE_THREAD_LOCAL = 1,
    POINTER_MEMORY_TYPE = 2,
    POINTER_DEVICE_ORDINAL = 9,
    MEMORY_OF_DEVICE = 2,
    TF32_MATH = 3
};
enum { MOST_GRAPHS = 64, MOST_ARGUMENTS = 512, BLAS_WORKSPACE = 32 << 20 };

/* A command is its kernel, its groups and how many words follow; or a null kernel and a Product. */
typedef struct Command {
    void *kernel;
    int64_t groups, word_count;
} Command;

typedef struct Commands {
    char *bytes;
    size_t size, capacity;
    int count;
} Commands;

typedef struct Graph {
    Commands commands;
    void *executable; /* NULL until they come again */
} Graph;

typedef struct Cuda {
#define X(name, ...) int (*name)(__VA_ARGS__);
    CUDA_FUNCTIONS(X)
    NVRTC_FUNCTIONS(X)
    CUBLAS_FUNCTIONS(X)
#undef X
    Failure *failure;
    int number, device;
    void *context, *blas, *blas_workspace;
    void *stream,
        *own_stream; /* graphs are captured on the second, since not every stream allows it */
    Commands waiting;
    Graph graphs[MOST_GRAPHS];
    int oldest_graph;
} Cuda;

#define X(name, ...) {#name, offsetof(Cuda, name)},
static const Symbol cuda_symbols[] = {CUDA_FUNCTIONS(X){0}},
                    nvrtc_symbols[] = {NVRTC_FUNCTIONS(X){0}},
                    cublas_symbols[] = {CUBLAS_FUNCTIONS(X){0}};
#undef X

static bool check(const Cuda *cuda, int status, const char *action) {
    if (!status) return true;
    if (status == OUT_OF_MEMORY)
        return sluice_driver_fail(cuda->failure, "the device has too little memory to %s", action);
    const char *text = NULL;
    cuda->cuGetErrorString(status, &text);
    return sluice_driver_fail(cuda->failure, "CUDA failed to %s: %s", action,
                              text ? text : "unknown error");
}

static bool check_blas(const Cuda *cuda, int status) {
    return !status ||
           sluice_driver_fail(cuda->failure, "cuBLAS failed, with the status %d", status);
}

static void enter(void *self) {
    Cuda *cuda = self;
    check(cuda, cuda->cuCtxPushCurrent_v2(cuda->context), "use the device");
}

static void leave(void *self) {
    ((Cuda *)self)->cuCtxPopCurrent_v2(&(void *){NULL});
}

/* The primary context is the one that cuBLAS and PyTorch use. */
static void open_device(void *self, int number, Failure *failure) {
    Cuda *cuda = self;
    cuda->failure = failure;
    if (!sluice_driver_load((const char *[]){"libcuda.so.1", NULL}, cuda_symbols, cuda,
                            "there is no CUDA device, or NVIDIA's driver isn't installed", failure))
        return;
    int count = 0, status = cuda->cuInit(0);
    if (status != NO_DEVICE &&
        !(check(cuda, status, "start") && check(cuda, cuda->cuDeviceGetCount(&count), "start")))
        return;
    cuda->number = sluice_driver_choose(number, count, "CUDA", failure);
    if (cuda->number < 0 ||
        !check(cuda, cuda->cuDeviceGet(&cuda->device, cuda->number), "open the device") ||
        !check(cuda, cuda->cuDevicePrimaryCtxRetain(&cuda->context, cuda->device),
               "open the device"))
        return;
    enter(cuda);
    check(cuda, cuda->cuStreamCreate(&cuda->own_stream, STREAM_NON_BLOCKING), "make a stream");
    cuda->stream = cuda->own_stream;
    leave(cuda);
}

static void forget(const Cuda *cuda, Graph *graph) {
    if (graph->executable) cuda->cuGraphExecDestroy(graph->executable);
    free(graph->commands.bytes);
    *graph = (Graph){0};
}

static void close_device(void *self) {
    Cuda *cuda = self;
    if (!cuda->context) return;
    enter(cuda);
    for (int i = 0; i < MOST_GRAPHS; i++)
        forget(cuda, &cuda->graphs[i]);
    free(cuda->waiting.bytes);
    if (cuda->blas) cuda->cublasDestroy_v2(cuda->blas);
    if (cuda->blas_workspace) cuda->cuMemFree_v2(cuda->blas_workspace);
    if (cuda->own_stream) cuda->cuStreamDestroy_v2(cuda->own_stream);
    leave(cuda);
    cuda->cuDevicePrimaryCtxRelease_v2(cuda->device);
}

/* Commands */

static void record(Cuda *cuda, const void *bytes, size_t size) {
    Commands *waiting = &cuda->waiting;
    if (waiting->size + size > waiting->capacity) {
        char *larger = realloc(waiting->bytes, 2 * (waiting->size + size));
        if (!larger) {
            sluice_driver_fail(cuda->failure, "out of memory");
            return;
        }
        waiting->bytes = larger;
        waiting->capacity = 2 * (waiting->size + size);
    }
    if (size) memcpy(waiting->bytes + waiting->size, bytes, size);
    waiting->size += size;
}

static void *address_of(Place place) {
    return (char *)place.buffer + place.offset;
}

/* cuBLAS is column-major, so it is given b first. Choosing a stream makes it forget its workspace,
 * without which it would allocate while a graph is captured. */
static bool run_product(const Cuda *cuda, const Product *p, void *stream) {
    const float one = 1, zero = 0;
    int m = (int)p->m, n = (int)p->n, k = (int)p->k;
    return check_blas(cuda, cuda->cublasSetStream_v2(cuda->blas, stream)) &&
           check_blas(cuda, cuda->cublasSetWorkspace_v2(cuda->blas, cuda->blas_workspace,
                                                        BLAS_WORKSPACE)) &&
           check_blas(cuda, cuda->cublasSetMathMode(cuda->blas, p->allows_tf32 ? TF32_MATH : 0)) &&
           check_blas(cuda, cuda->cublasSgemmStridedBatched(
                                cuda->blas, (int)p->turns_b, (int)p->turns_a, n, m, k, &one,
                                address_of(p->b), p->turns_b ? k : n, p->k * p->n, address_of(p->a),
                                p->turns_a ? m : k, p->m * p->k, &zero, address_of(p->c), n,
                                p->m * p->n, (int)p->batch));
}

static bool run_kernel(const Cuda *cuda, const Command *command, int64_t *words, void *stream) {
    void *arguments[MOST_ARGUMENTS];
    for (int64_t i = 0; i < command->word_count; i++)
        arguments[i] = &words[i];
    return check(cuda,
                 cuda->cuLaunchKernel(command->kernel, (unsigned)command->groups, 1, 1,
                                      SLUICE_GROUP_SIZE, 1, 1, 0, stream, arguments, NULL),
                 "launch a kernel");
}

static void run_waiting(const Cuda *cuda, void *stream) {
    bool ok = true;
    for (char *next = cuda->waiting.bytes, *end = next + cuda->waiting.size; ok && next < end;) {
        const Command *command = (void *)next;
        void *words = next + sizeof *command;
        ok = command->kernel ? run_kernel(cuda, command, words, stream)
                             : run_product(cuda, words, stream);
        next += sizeof *command + (size_t)command->word_count * sizeof(int64_t);
    }
}

static void capture(const Cuda *cuda, Graph *graph) {
    void *captured = NULL;
    if (!check(cuda, cuda->cuStreamBeginCapture_v2(cuda->own_stream, CAPTURE_THREAD_LOCAL),
               "capture a graph"))
        return;
    run_waiting(cuda, cuda->own_stream);
    if (check(cuda, cuda->cuStreamEndCapture(cuda->own_stream, &captured), "capture a graph") &&
        !cuda->failure->has_happened)
        check(cuda, cuda->cuGraphInstantiateWithFlags(&graph->executable, captured, 0),
              "make a graph");
    if (captured) cuda->cuGraphDestroy(captured);
}

static Graph *find_graph(Cuda *cuda) {
    for (Graph *graph = cuda->graphs; graph < cuda->graphs + MOST_GRAPHS; graph++)
        if (graph->commands.size == cuda->waiting.size &&
            !memcmp(graph->commands.bytes, cuda->waiting.bytes, cuda->waiting.size))
            return graph;
    return NULL;
}

static void start_waiting(Cuda *cuda) {
    Graph *graph = cuda->waiting.count > 1 ? find_graph(cuda) : NULL;
    if (graph && !graph->executable) capture(cuda, graph);
    if (graph && graph->executable)
        check(cuda, cuda->cuGraphLaunch(graph->executable, cuda->stream), "launch a graph");
    if (!graph) run_waiting(cuda, cuda->stream);
    if (graph || cuda->waiting.count == 1) return;
    graph = &cuda->graphs[cuda->oldest_graph];
    cuda->oldest_graph = (cuda->oldest_graph + 1) % MOST_GRAPHS;
    forget(cuda, graph);
    graph->commands = cuda->waiting;
    cuda->waiting = (Commands){0};
}

static void submit(void *self, bool waits) {
    Cuda *cuda = self;
    if (cuda->waiting.count && !cuda->failure->has_happened) start_waiting(cuda);
    cuda->waiting.size = 0;
    cuda->waiting.count = 0;
    if (waits) check(cuda, cuda->cuStreamSynchronize(cuda->stream), "run the kernels");
}

static void launch(void *self, const Launch *call) {
    Cuda *cuda = self;
    Command command = {call->kernel, call->groups, 2 * call->place_count + call->size_count};
    if (command.word_count > MOST_ARGUMENTS)
        sluice_driver_fail(cuda->failure, "a kernel has too many arguments");
    record(cuda, &command, sizeof command);
    record(cuda, call->places, (size_t)call->place_count * sizeof(Place));
    record(cuda, call->sizes, (size_t)call->size_count * sizeof(int64_t));
    cuda->waiting.count++;
}

/* Memory */

static void *allocate(void *self, size_t bytes) {
    void *buffer = NULL;
    char action[64];
    snprintf(action, sizeof action, "allocate %zu bytes", bytes);
    return check(self, ((Cuda *)self)->cuMemAlloc_v2(&buffer, bytes), action) ? buffer : NULL;
}

static void release(void *self, void *buffer) {
    submit(self, true);
    ((Cuda *)self)->cuMemFree_v2(buffer);
}

/* A copy from pinned memory would still be reading it after the call, so this waits. */
static void write_memory(void *self, Place to, const void *from, size_t bytes) {
    Cuda *cuda = self;
    submit(cuda, false);
    if (check(cuda, cuda->cuMemcpyHtoDAsync_v2(address_of(to), from, bytes, cuda->stream),
              "copy to the device"))
        submit(cuda, true);
}

static void read_memory(void *self, void *to, Place from, size_t bytes) {
    Cuda *cuda = self;
    submit(cuda, false);
    if (check(cuda, cuda->cuMemcpyDtoHAsync_v2(to, address_of(from), bytes, cuda->stream),
              "copy from the device"))
        submit(cuda, true);
}

static bool owns(void *self, const void *memory) {
    Cuda *cuda = self;
    unsigned type = 0;
    int number = 0;
    if (cuda->cuPointerGetAttribute(&type, POINTER_MEMORY_TYPE, memory) || type != MEMORY_OF_DEVICE)
        return false;
    if (!cuda->cuPointerGetAttribute(&number, POINTER_DEVICE_ORDINAL, memory) &&
        number != cuda->number)
        sluice_driver_fail(cuda->failure, "a tensor is on cuda:%d, but the model runs on cuda:%d",
                           number, cuda->number);
    return true;
}

/* The calls share their scratch memory, so those on the old stream must end first. */
static void set_stream(void *self, void *stream) {
    Cuda *cuda = self;
    if (stream != cuda->stream) submit(cuda, true);
    cuda->stream = stream;
}

/* Libraries */

static bool start_blas(Cuda *cuda) {
    if (!sluice_driver_load(
            (const char *[]){"libcublas.so.13", "libcublas.so.12", "libcublas.so.11", NULL},
            cublas_symbols, cuda, "install cuBLAS, or compile with --disable library-products",
            cuda->failure))
        return false;
    if (!cuda->blas_workspace) cuda->blas_workspace = allocate(cuda, BLAS_WORKSPACE);
    return cuda->blas_workspace && check_blas(cuda, cuda->cublasCreate_v2(&cuda->blas));
}

static void multiply(void *self, const Product *product) {
    Cuda *cuda = self;
    if (!cuda->blas && !start_blas(cuda)) return;
    record(cuda, &(Command){.word_count = sizeof *product / sizeof(int64_t)}, sizeof(Command));
    record(cuda, product, sizeof *product);
    cuda->waiting.count++;
}

/* Returns the machine code if it `has_compiled`, and otherwise the log; or NULL. */
static char *output_of(const Cuda *cuda, void *program, bool has_compiled) {
    size_t size = 0;
    (has_compiled ? cuda->nvrtcGetCUBINSize : cuda->nvrtcGetProgramLogSize)(program, &size);
    char *output = calloc(size + 1, 1);
    if (output) (has_compiled ? cuda->nvrtcGetCUBIN : cuda->nvrtcGetProgramLog)(program, output);
    return output;
}

static void *compile(void *self, const char *source) {
    Cuda *cuda = self;
    if (!sluice_driver_load(
            (const char *[]){"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2", NULL},
            nvrtc_symbols, cuda, "install NVRTC, which comes with CUDA's toolkit and with PyTorch",
            cuda->failure))
        return NULL;
    int major = 0, minor = 0;
    char architecture[64];
    cuda->cuDeviceGetAttribute(&major, CAPABILITY_MAJOR, cuda->device);
    cuda->cuDeviceGetAttribute(&minor, CAPABILITY_MINOR, cuda->device);
    snprintf(architecture, sizeof architecture, "--gpu-architecture=sm_%d%d", major, minor);
    void *program = NULL, *module = NULL;
    bool ok =
        !cuda->nvrtcCreateProgram(&program, source, "kernels.cu", 0, NULL, NULL) &&
        !cuda->nvrtcCompileProgram(program, 2, (const char *[]){architecture, "--fmad=false"});
    char *output = program ? output_of(cuda, program, ok) : NULL;
    if (ok && output)
        check(cuda, cuda->cuModuleLoadData(&module, output), "load the kernels");
    else
        sluice_driver_fail(cuda->failure, "NVRTC can't compile the kernels: %s",
                           output ? output : "");
    free(output);
    if (program) cuda->nvrtcDestroyProgram(&program);
    return module;
}

static void *find(void *self, void *module, const char *name) {
    void *kernel = NULL;
    return check(self, ((Cuda *)self)->cuModuleGetFunction(&kernel, module, name), "find a kernel")
               ? kernel
               : NULL;
}

static void unload(void *self, void *module, void **kernels, size_t count) {
    (void)kernels, (void)count;
    ((Cuda *)self)->cuModuleUnload(module);
}

const Driver sluice_cuda_driver = {sizeof(Cuda), open_device, close_device, allocate, release,
                                   write_memory, read_memory, compile,      find,     unload,
                                   launch,       multiply,    submit,       enter,    leave,
                                   owns,         set_stream};
