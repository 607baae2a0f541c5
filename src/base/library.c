#include "base/library.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

// PSM, which libfabric may link, installs handlers for SIGINT, SIGTERM and faults as it is loaded.
// This puts the program's own back.
static void *open_keeping_handlers(const char *file, int scope)
{
    struct sigaction before[NSIG] = {0};
    for (int number = 1; number < NSIG; number++)
        sigaction(number, NULL, &before[number]);
    void *handle = dlopen(file, RTLD_NOW | RTLD_NODELETE | scope);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction now;
        if (sigaction(number, NULL, &now) == 0 && now.sa_handler != before[number].sa_handler)
            sigaction(number, &before[number], NULL);
    }
    return handle;
}

bool library_load(const struct library *library, char *why_not, size_t size)
{
    void *handle =
        open_keeping_handlers(library->file, library->is_global ? RTLD_GLOBAL : RTLD_LOCAL);
    if (!handle) {
        snprintf(why_not, size, "%s; install %s", dlerror(), library->package);
        return false;
    }
    for (size_t i = 0; i < library->count; i++) {
        const struct library_symbol *symbol = &library->symbols[i];
        void *function = dlsym(handle, symbol->name);
        if (!function && !symbol->optional) {
            snprintf(why_not, size, "%s is too old to have %s; install a newer %s", library->file,
                     symbol->name, library->package);
            return false;
        }
        memcpy(symbol->pointer, (const void *)&function, sizeof(function));
    }
    return true;
}
