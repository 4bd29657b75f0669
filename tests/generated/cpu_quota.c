/* Prints the quota that the pool finds for a file of control groups and a folder of their trees;
 * or, without arguments, the size of a default pool. The pool's source is included for the first.
 */
#include "runtime/core/sluice_threads.c"

int main(int argc, char **argv) {
    if (argc == 3) {
        int quota = quota_in_cpus(argv[1], argv[2]);
        return (quota == INT_MAX ? puts("none") : printf("%d\n", quota)) < 0;
    }
    const sluice_pool *pool = sluice_threads_create(0);
    printf("%d\n", pool->thread_count(pool->self));
    sluice_threads_destroy(pool);
    return 0;
}
