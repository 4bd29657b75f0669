/* `host PLUGIN.so` plays the numbers on its standard input twice, in blocks of many sizes: into a
 * buffer of its own, and then in place. It aborts if the plug-in allocates while it runs. */
#include <dlfcn.h>
#include <lv2/core/lv2.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_SAMPLES = 4096 };

static volatile bool is_running;

/* These take the place of glibc's functions, in the plug-in too. */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t nmemb, size_t size);
void *__libc_realloc(void *ptr, size_t size);

static void *checked(void *memory) {
    if (is_running) abort();
    return memory;
}

void *malloc(size_t size) {
    return checked(__libc_malloc(size));
}

void *calloc(size_t nmemb, size_t size) {
    return checked(__libc_calloc(nmemb, size));
}

void *realloc(void *ptr, size_t size) {
    return checked(__libc_realloc(ptr, size));
}

static void play(const LV2_Descriptor *plugin, LV2_Handle instance, float *input, float *output,
                 uint32_t count) {
    static const uint32_t blocks[] = {1, 0, 7, 512, 64, 1300, 3, 513};
    plugin->activate(instance);
    is_running = true;
    for (uint32_t done = 0, i = 0; done < count; i++) {
        uint32_t block = blocks[i % (sizeof blocks / sizeof *blocks)];
        if (block > count - done) block = count - done;
        plugin->connect_port(instance, 0, input + done);
        plugin->connect_port(instance, 1, output + done);
        plugin->run(instance, block);
        done += block;
    }
    is_running = false;
    if (plugin->deactivate) plugin->deactivate(instance);
    for (uint32_t i = 0; i < count; i++)
        printf("%.9g\n", output[i]);
}

int main(int count, char **words) {
    void *library = count == 2 ? dlopen(words[1], RTLD_NOW) : NULL;
    if (!library) return 1;
    const LV2_Descriptor *plugin = ((LV2_Descriptor_Function)dlsym(library, "lv2_descriptor"))(0);
    LV2_Handle instance = plugin->instantiate(plugin, 48000, ".", (const LV2_Feature *[]){NULL});
    if (!instance) return 1;

    float input[MOST_SAMPLES], output[MOST_SAMPLES];
    uint32_t length = 0;
    for (char line[64]; length < MOST_SAMPLES && fgets(line, sizeof line, stdin);)
        input[length++] = strtof(line, NULL);
    play(plugin, instance, input, output, length);
    play(plugin, instance, input, input, length);
    plugin->cleanup(instance);
    return 0;
}
