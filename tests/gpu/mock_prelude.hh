// Lets a C++ compiler take CUDA kernels. A group's threads are coroutines, which take turns at each
// barrier.
#include <math.h>
#include <ucontext.h>

#include <utility>

#define __global__
#define __device__
#define __forceinline__ inline
#define __shared__ static
#define __launch_bounds__(threads, groups)

namespace mock {
constexpr unsigned threads = 256;
static ucontext_t scheduler, contexts[threads];
static bool has_ended[threads];
static char stacks[threads][1 << 16];
static void (*body)();
} // namespace mock

static struct {
    unsigned x;
} threadIdx, blockIdx;

static void __syncthreads() {
    swapcontext(&mock::contexts[threadIdx.x], &mock::scheduler);
}

namespace mock {
static void run_thread() {
    body();
    has_ended[threadIdx.x] = true;
}

static void run_group() {
    for (unsigned i = 0; i < threads; i++) {
        getcontext(&contexts[i]);
        contexts[i].uc_stack = {stacks[i], 0, sizeof stacks[i]};
        contexts[i].uc_link = &scheduler;
        makecontext(&contexts[i], run_thread, 0);
        has_ended[i] = false;
    }
    while (!has_ended[0])
        for (threadIdx.x = 0; threadIdx.x < threads; threadIdx.x++)
            swapcontext(&scheduler, &contexts[threadIdx.x]);
}

template <class... Types, size_t... places>
static void launch(void (*given)(Types...), unsigned groups, void **given_arguments,
                   std::index_sequence<places...>) {
    static void (*kernel)(Types...);
    static void **arguments;
    kernel = given;
    arguments = given_arguments;
    body = [] { kernel(*static_cast<Types *>(arguments[places])...); };
    for (blockIdx.x = 0; blockIdx.x < groups; blockIdx.x++)
        run_group();
}

// Returns how many arguments the kernel takes.
template <class... Types> static int launch(void (*kernel)(Types...), unsigned groups, void **arguments) {
    launch(kernel, groups, arguments, std::index_sequence_for<Types...>());
    return sizeof...(Types);
}
} // namespace mock
