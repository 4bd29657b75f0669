/* The driver for OpenCL 1.2, with CLBlast's products. It declares what it uses of them, so that
 * building needs neither. */
#include "driver.h"

#include <stdio.h>
#include <stdlib.h>

// clang-format off
#define OPENCL_FUNCTIONS(X) \
    X(int, clGetPlatformIDs, unsigned, void **, unsigned *) \
    X(int, clGetDeviceIDs, void *, uint64_t, unsigned, void **, unsigned *) \
    X(int, clGetDeviceInfo, void *, unsigned, size_t, void *, size_t *) \
    X(void *, clCreateContext, const void *, unsigned, void *const *, void *, void *, int *) \
    X(void *, clCreateCommandQueue, void *, void *, uint64_t, int *) \
    X(void *, clCreateBuffer, void *, uint64_t, size_t, void *, int *) \
    X(void *, clCreateProgramWithSource, void *, unsigned, const char **, const size_t *, int *) \
    X(int, clBuildProgram, void *, unsigned, void *const *, const char *, void *, void *) \
    X(int, clGetProgramBuildInfo, void *, void *, unsigned, size_t, void *, size_t *) \
    X(void *, clCreateKernel, void *, const char *, int *) \
    X(int, clSetKernelArg, void *, unsigned, size_t, const void *) \
    X(int, clEnqueueNDRangeKernel, void *, void *, unsigned, const size_t *, const size_t *, const size_t *, unsigned, void *, void *) \
    X(int, clEnqueueWriteBuffer, void *, void *, unsigned, size_t, size_t, const void *, unsigned, void *, void *) \
    X(int, clEnqueueReadBuffer, void *, void *, unsigned, size_t, size_t, void *, unsigned, void *, void *) \
    X(int, clFlush, void *) \
    X(int, clFinish, void *) \
    X(int, clReleaseMemObject, void *) \
    X(int, clReleaseKernel, void *) \
    X(int, clReleaseProgram, void *) \
    X(int, clReleaseCommandQueue, void *) \
    X(int, clReleaseContext, void *)
#define CLBLAST_FUNCTIONS(X) \
    X(int, CLBlastClearCache, void) \
    X(int, CLBlastSgemmStridedBatched, int, int, int, size_t, size_t, size_t, float, \
      void *, size_t, size_t, size_t, void *, size_t, size_t, size_t, float, void *, size_t, size_t, size_t, \
      size_t, void **, void *)
// clang-format on

enum {
    TYPE_GPU = 4,
    OTHER_TYPES = 2 | 8,
    READ_WRITE = 1,
    SINGLE_FP_CONFIG = 0x101b,
    CORRECTLY_ROUNDED = 1 << 7,
    BUILD_LOG = 0x1183,
    ALLOCATION_FAILURE = -4,
    OUT_OF_HOST_MEMORY = -6,
    INVALID_BUFFER_SIZE = -61,
    ROW_MAJOR = 101,
    NOT_TURNED = 111
};
enum { MOST_DEVICES = 64 };

typedef struct OpenCl {
#define X(result, name, ...) result (*name)(__VA_ARGS__);
    OPENCL_FUNCTIONS(X)
    CLBLAST_FUNCTIONS(X)
#undef X
    Failure *failure;
    void *device, *context, *queue;
} OpenCl;

#define X(result, name, ...) {#name, offsetof(OpenCl, name)},
static const Symbol opencl_symbols[] = {OPENCL_FUNCTIONS(X){0}},
                    clblast_symbols[] = {CLBLAST_FUNCTIONS(X){0}};
#undef X

static bool check(const OpenCl *cl, int status, const char *action) {
    if (status == ALLOCATION_FAILURE || status == OUT_OF_HOST_MEMORY ||
        status == INVALID_BUFFER_SIZE)
        return sluice_driver_fail(cl->failure, "the device has too little memory to %s", action);
    return !status || sluice_driver_fail(cl->failure, "OpenCL failed to %s, with the status %d",
                                         action, status);
}

/* Lists the GPUs first. */
static int list_devices(const OpenCl *cl, void **devices) {
    void *platforms[MOST_DEVICES];
    unsigned platform_count = 0, count = 0;
    if (cl->clGetPlatformIDs(MOST_DEVICES, platforms, &platform_count)) return 0;
    for (int is_other = 0; is_other < 2; is_other++)
        for (unsigned i = 0; i < platform_count && i < MOST_DEVICES && count < MOST_DEVICES; i++) {
            unsigned found = 0;
            if (!cl->clGetDeviceIDs(platforms[i], is_other ? OTHER_TYPES : TYPE_GPU,
                                    MOST_DEVICES - count, devices + count, &found))
                count += found;
        }
    return count < MOST_DEVICES ? (int)count : MOST_DEVICES;
}

static void open_device(void *self, int number, Failure *failure) {
    OpenCl *cl = self;
    cl->failure = failure;
    if (!sluice_driver_load(
            (const char *[]){"libOpenCL.so.1", NULL}, opencl_symbols, cl,
            "install OpenCL's loader, such as Debian's ocl-icd-libopencl1, and a driver", failure))
        return;
    void *devices[MOST_DEVICES];
    number = sluice_driver_choose(number, list_devices(cl, devices), "OpenCL", failure);
    if (number < 0) return;
    int status = 0;
    cl->device = devices[number];
    cl->context = cl->clCreateContext(NULL, 1, &cl->device, NULL, NULL, &status);
    if (!status) cl->queue = cl->clCreateCommandQueue(cl->context, cl->device, 0, &status);
    check(cl, status, "open the device");
}

static void close_device(void *self) {
    OpenCl *cl = self;
    if (cl->CLBlastClearCache) cl->CLBlastClearCache();
    if (cl->queue) cl->clReleaseCommandQueue(cl->queue);
    if (cl->context) cl->clReleaseContext(cl->context);
}

static void *allocate(void *self, size_t bytes) {
    OpenCl *cl = self;
    int status = 0;
    char action[64];
    void *buffer = cl->clCreateBuffer(cl->context, READ_WRITE, bytes, NULL, &status);
    snprintf(action, sizeof action, "allocate %zu bytes", bytes);
    return check(cl, status, action) ? buffer : NULL;
}

static void release(void *self, void *buffer) {
    ((OpenCl *)self)->clReleaseMemObject(buffer);
}

static void write_memory(void *self, Place to, const void *from, size_t bytes) {
    OpenCl *cl = self;
    check(cl,
          cl->clEnqueueWriteBuffer(cl->queue, to.buffer, true, (size_t)to.offset, bytes, from, 0,
                                   NULL, NULL),
          "copy to the device");
}

static void read_memory(void *self, void *to, Place from, size_t bytes) {
    OpenCl *cl = self;
    check(cl,
          cl->clEnqueueReadBuffer(cl->queue, from.buffer, true, (size_t)from.offset, bytes, to, 0,
                                  NULL, NULL),
          "run the kernels and copy their results");
}

static void report_build(const OpenCl *cl, void *program) {
    size_t size = 0;
    cl->clGetProgramBuildInfo(program, cl->device, BUILD_LOG, 0, NULL, &size);
    char *log = calloc(size + 1, 1);
    if (log) cl->clGetProgramBuildInfo(program, cl->device, BUILD_LOG, size, log, NULL);
    sluice_driver_fail(cl->failure, "OpenCL can't compile the kernels: %s", log ? log : "");
    free(log);
}

static void *compile(void *self, const char *source) {
    OpenCl *cl = self;
    int status = 0;
    uint64_t floats = 0;
    void *program = cl->clCreateProgramWithSource(cl->context, 1, &source, NULL, &status);
    if (!check(cl, status, "take the kernels")) return NULL;
    cl->clGetDeviceInfo(cl->device, SINGLE_FP_CONFIG, sizeof floats, &floats, NULL);
    const char *options =
        floats & CORRECTLY_ROUNDED ? "-w -cl-fp32-correctly-rounded-divide-sqrt" : "-w";
    if (!cl->clBuildProgram(program, 1, &cl->device, options, NULL, NULL)) return program;
    report_build(cl, program);
    cl->clReleaseProgram(program);
    return NULL;
}

static void *find(void *self, void *program, const char *name) {
    OpenCl *cl = self;
    int status = 0;
    void *kernel = cl->clCreateKernel(program, name, &status);
    return check(cl, status, "find a kernel") ? kernel : NULL;
}

static void unload(void *self, void *program, void **kernels, size_t count) {
    OpenCl *cl = self;
    for (size_t i = 0; i < count; i++)
        if (kernels[i]) cl->clReleaseKernel(kernels[i]);
    cl->clReleaseProgram(program);
}

static void launch(void *self, const Launch *call) {
    OpenCl *cl = self;
    unsigned next = 0;
    int status = 0;
    for (int i = 0; !status && i < call->place_count; i++) {
        status = cl->clSetKernelArg(call->kernel, next++, sizeof(void *), &call->places[i].buffer);
        if (!status)
            status =
                cl->clSetKernelArg(call->kernel, next++, sizeof(int64_t), &call->places[i].offset);
    }
    for (int i = 0; !status && i < call->size_count; i++)
        status = cl->clSetKernelArg(call->kernel, next++, sizeof(int64_t), &call->sizes[i]);
    size_t group = SLUICE_GROUP_SIZE, all = (size_t)call->groups * group;
    if (!status)
        status = cl->clEnqueueNDRangeKernel(cl->queue, call->kernel, 1, NULL, &all, &group, 0, NULL,
                                            NULL);
    check(cl, status, "launch a kernel");
}

static size_t floats_before(Place place) {
    return (size_t)place.offset / sizeof(float);
}

static void multiply(void *self, const Product *p) {
    OpenCl *cl = self;
    if (!cl->CLBlastSgemmStridedBatched &&
        !sluice_driver_load((const char *[]){"libclblast.so.1", NULL}, clblast_symbols, cl,
                            "install CLBlast, such as Debian's libclblast1, or compile with "
                            "--disable library-products",
                            cl->failure))
        return;
    size_t m = (size_t)p->m, n = (size_t)p->n, k = (size_t)p->k;
    int status = cl->CLBlastSgemmStridedBatched(
        ROW_MAJOR, NOT_TURNED + (int)p->turns_a, NOT_TURNED + (int)p->turns_b, m, n, k, 1,
        p->a.buffer, floats_before(p->a), p->turns_a ? m : k, m * k, p->b.buffer,
        floats_before(p->b), p->turns_b ? k : n, k * n, 0, p->c.buffer, floats_before(p->c), n,
        m * n, (size_t)p->batch, &cl->queue, NULL);
    check(cl, status, "multiply matrices");
}

static void submit(void *self, bool waits) {
    OpenCl *cl = self;
    check(cl, (waits ? cl->clFinish : cl->clFlush)(cl->queue), "run the kernels");
}

const Driver sluice_opencl_driver = {
    sizeof(OpenCl), open_device, close_device, allocate, release,  write_memory,    read_memory,
    compile,        find,        unload,       launch,   multiply, .submit = submit};
