/* Starts a Cortex-M4F and runs main. Output and the exit status reach the host by semihosting. On a
 * real board, the vendor's start-up code takes this file's place. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* From memory.ld. */
extern char stack_top[], data_start[], data_end[], data_in_flash[], bss_start[], bss_end[];

void initialise_monitor_handles(void);
int main(void);

void reset(void) {
    *(volatile uint32_t *)0xe000ed88 |= 0xfU << 20; /* CPACR: allows the floating-point unit */
    __asm__ volatile("dsb; isb" ::: "memory");
    memcpy(data_start, data_in_flash, (size_t)(data_end - data_start));
    memset(bss_start, 0, (size_t)(bss_end - bss_start));
    initialise_monitor_handles();
    int status = main();
    fflush(stdout);
    _Exit(status);
}

static void fault(void) {
    _Exit(EXIT_FAILURE);
}

__attribute__((section(".vectors"), used)) static const struct {
    void *stack;
    void (*reset)(void), (*interrupt)(void), (*hard_fault)(void);
} vectors = {stack_top, reset, fault, fault};
