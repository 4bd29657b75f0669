/* A stand-in for CUDA's driver, NVRTC and cuBLAS, with two devices, which runs kernels on the CPU.
 * It shows that runtime/device/cuda.c does what it means to, and not that a GPU agrees.
 *
 *   MOCK_CUDA_LOG     a file that gets a line for each copy, launch and product
 *   MOCK_CUDA_FAULT   `memory`, `launch` or `absent`: what goes wrong
 *   MOCK_CUDA_OWNS    if set, every tensor counts as the device's own memory */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    OUT_OF_MEMORY = 2,
    NO_DEVICE = 100,
    NO_CONTEXT = 201,
    LAUNCH_FAILED = 719,
    IS_CAPTURING = 900
};
enum { MOST_ARGUMENTS = 512, FILE_NAME_SIZE = 1024 };

typedef int Kernel(unsigned groups, void **arguments);

typedef struct Matrix {
    float *data;
    int64_t row, column, batch; /* strides */
} Matrix;

/* A launch, or a product if it has no kernel. */
typedef struct Node {
    struct Node *next;
    Kernel *kernel;
    unsigned groups;
    int64_t words[MOST_ARGUMENTS];
    Matrix a, b, c;
    int m, n, k, batch;
} Node;

static struct {
    int contexts, math;
    void *blas_stream;
    Node *captured, **tail; /* `tail` is set while a graph is captured */
} mock;

static void note(const char *what, size_t number) {
    const char *path = getenv("MOCK_CUDA_LOG");
    FILE *log = path ? fopen(path, "a") : NULL;
    if (!log) return;
    fprintf(log, "%s %zu\n", what, number);
    fclose(log);
}

static int fails(const char *fault) {
    const char *wanted = getenv("MOCK_CUDA_FAULT");
    return wanted && !strcmp(wanted, fault);
}

/* The status of a call that needs a context, and that no graph may hold. */
static int status_outside_graph(void) {
    return !mock.contexts ? NO_CONTEXT : mock.tail ? IS_CAPTURING : 0;
}

static float *element(Matrix matrix, int batch, int row, int column) {
    return matrix.data + batch * matrix.batch + row * matrix.row + column * matrix.column;
}

static void run(Node *node) {
    void *arguments[MOST_ARGUMENTS];
    for (int i = 0; i < MOST_ARGUMENTS; i++)
        arguments[i] = &node->words[i];
    if (node->kernel) node->kernel(node->groups, arguments);
    for (int batch = 0; batch < node->batch; batch++)
        for (int i = 0; i < node->m * node->n; i++) {
            double sum = 0;
            for (int k = 0; k < node->k; k++)
                sum += (double)*element(node->a, batch, i % node->m, k) *
                       *element(node->b, batch, k, i / node->m);
            *element(node->c, batch, i % node->m, i / node->m) = (float)sum;
        }
}

static int queue(Node *node, const char *what, void *stream) {
    if (!mock.contexts || fails("launch")) return mock.contexts ? LAUNCH_FAILED : NO_CONTEXT;
    if (!mock.tail) {
        note(what, (size_t)stream);
        run(node);
        return 0;
    }
    Node *copy = *mock.tail = malloc(sizeof *node);
    *copy = *node;
    mock.tail = &copy->next;
    return 0;
}

// NOLINTBEGIN(readability-identifier-naming,misc-unused-parameters): NVIDIA chose the signatures.
// clang-format off
#define SUCCEEDS(name, ...) int name(__VA_ARGS__) { return 0; }
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
SUCCEEDS(cuDevicePrimaryCtxRelease_v2, int device)
SUCCEEDS(cuStreamDestroy_v2, void *stream)
SUCCEEDS(cuGraphDestroy, void *graph)
SUCCEEDS(cublasDestroy_v2, void *blas)
SUCCEEDS(cublasSetWorkspace_v2, void *blas, void *memory, size_t size)
SUCCEEDS(nvrtcGetProgramLog, void *program, char *log)
int cuInit(unsigned flags) { return fails("absent") ? NO_DEVICE : 0; }
int cuGetErrorString(int status, const char **text) { *text = status == LAUNCH_FAILED ? "unspecified launch failure" : "misuse"; return 0; }
int cuDeviceGetCount(int *count) { *count = 2; return 0; }
int cuDeviceGet(int *device, int number) { note("device", (size_t)(*device = number)); return 0; }
int cuDeviceGetAttribute(int *value, int attribute, int device) { *value = 8; return 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { *context = &mock; return 0; }
int cuCtxPushCurrent_v2(void *context) { mock.contexts++; return 0; }
int cuCtxPopCurrent_v2(void **context) { mock.contexts--; return 0; }
int cuStreamCreate(void **stream, unsigned flags) { *stream = &mock; return status_outside_graph(); }
int cuStreamSynchronize(void *stream) { return status_outside_graph(); }
int cuStreamBeginCapture_v2(void *stream, int mode) { *(mock.tail = &mock.captured) = NULL; return 0; }
int cuStreamEndCapture(void *stream, void **graph) { *graph = mock.captured; mock.tail = NULL; return 0; }
int cuGraphInstantiateWithFlags(void **executable, void *graph, unsigned long long flags) { *executable = graph; return 0; }
int cuMemFree_v2(void *memory) { free(memory); return status_outside_graph(); }
int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t size, void *stream) { note("upload", size); memcpy(to, from, size); return status_outside_graph(); }
int cuMemcpyDtoHAsync_v2(void *to, const void *from, size_t size, void *stream) { note("download", size); memcpy(to, from, size); return status_outside_graph(); }
int cuModuleUnload(void *module) { return dlclose(module); }
int cublasCreate_v2(void **blas) { *blas = &mock; return status_outside_graph(); }
int cublasSetStream_v2(void *blas, void *stream) { mock.blas_stream = stream; return 0; }
int cublasSetMathMode(void *blas, int mode) { mock.math = mode; return 0; }
int nvrtcGetProgramLogSize(void *program, size_t *size) { *size = 0; return 0; }
int nvrtcGetCUBINSize(void *program, size_t *size) { *size = FILE_NAME_SIZE; return 0; }
int nvrtcGetCUBIN(void *program, char *code) { memcpy(code, program, FILE_NAME_SIZE); return 0; }
int nvrtcDestroyProgram(void **program) { free(*program); return 0; }
// clang-format on

int cuMemAlloc_v2(void **memory, size_t size) {
    if (fails("memory")) return OUT_OF_MEMORY;
    *memory = memset(malloc(size), 0xff, size);
    return status_outside_graph();
}

int cuPointerGetAttribute(void *value, int attribute, const void *memory) {
    enum { MEMORY_TYPE = 2, OF_DEVICE = 2 };
    *(int *)value = attribute == MEMORY_TYPE ? OF_DEVICE : 0;
    return !getenv("MOCK_CUDA_OWNS");
}

int cuLaunchKernel(Kernel *kernel, unsigned groups, unsigned y, unsigned z, unsigned threads,
                   unsigned threads_y, unsigned threads_z, unsigned shared, void *stream,
                   void **arguments, void **extra) {
    Node node = {.kernel = kernel, .groups = groups};
    for (int i = 0; i < kernel(0, NULL); i++)
        memcpy(&node.words[i], arguments[i], sizeof(int64_t));
    return queue(&node, "launch", stream);
}

int cuGraphLaunch(Node *graph, void *stream) {
    note("graph", (size_t)stream);
    for (; graph; graph = graph->next)
        run(graph);
    return status_outside_graph();
}

int cuGraphExecDestroy(Node *graph) {
    while (graph) {
        Node *next = graph->next;
        free(graph);
        graph = next;
    }
    return 0;
}

/* cuBLAS's matrices go column by column. */
static Matrix matrix_of(float *data, int is_turned, int leading, long long stride) {
    return (Matrix){data, is_turned ? leading : 1, is_turned ? 1 : leading, stride};
}

int cublasSgemmStridedBatched(void *blas, int turns_a, int turns_b, int m, int n, int k,
                              const float *alpha, float *a, int lda, long long stride_a, float *b,
                              int ldb, long long stride_b, const float *beta, float *c, int ldc,
                              long long stride_c, int batch) {
    Node node = {.a = matrix_of(a, turns_a, lda, stride_a),
                 matrix_of(b, turns_b, ldb, stride_b),
                 matrix_of(c, 0, ldc, stride_c),
                 m,
                 n,
                 k,
                 batch};
    return *alpha != 1 || *beta != 0 ||
           queue(&node, mock.math ? "tf32" : "product", mock.blas_stream);
}

/* A program is the name of a file: first its source, and then its shared library. */
int nvrtcCreateProgram(char **program, const char *source, const char *name, int header_count,
                       const char *const *headers, const char *const *names) {
    static const char mark[] = "\nKERNEL void ";
    *program = calloc(1, FILE_NAME_SIZE);
    snprintf(*program, FILE_NAME_SIZE, "%s/kernels.XXXXXX",
             getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    FILE *file = fdopen(mkstemp(*program), "w");
    if (!file) return 1;
    fputs(source, file);
    for (const char *kernel = source; (kernel = strstr(kernel, mark));) {
        kernel += strlen(mark);
        int length = (int)strcspn(kernel, "(");
        fprintf(file,
                "extern \"C\" int run_%.*s(unsigned n, void **a) { return mock::launch(%.*s, n, "
                "a); }\n",
                length, kernel, length, kernel);
    }
    return fclose(file);
}

int nvrtcCompileProgram(const char *program, int option_count, const char *const *options) {
    setenv("MOCK_CUDA_FILE", program, 1);
    setenv("MOCK_CUDA_PRELUDE", PRELUDE, 1);
    // NOLINTNEXTLINE(cert-env33-c)
    return system("c++ -w -shared -fPIC -ffp-contract=off -include \"$MOCK_CUDA_PRELUDE\" -x c++ - "
                  "-o \"$MOCK_CUDA_FILE.so\" <\"$MOCK_CUDA_FILE\" && "
                  "mv \"$MOCK_CUDA_FILE.so\" \"$MOCK_CUDA_FILE\"");
}

int cuModuleLoadData(void **module, const char *path) {
    *module = dlopen(path, RTLD_NOW);
    return unlink(path) || !*module;
}

int cuModuleGetFunction(void **kernel, void *module, const char *name) {
    char symbol[FILE_NAME_SIZE];
    snprintf(symbol, sizeof symbol, "run_%s", name);
    *kernel = dlsym(module, symbol);
    return !*kernel;
}
// NOLINTEND(readability-identifier-naming,misc-unused-parameters)
