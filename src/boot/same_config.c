#include "boot/same_config.h"

#include <stdlib.h>
#include <string.h>

#include "base/failure.h"
#include "base/settings.h"
#include "boot/boot.h"

#define SHARED(field)                                                                              \
    {                                                                                              \
        &settings.field, sizeof settings.field                                                     \
    }

static const struct {
    const void *field;
    size_t size;
} shared[] = {
    SHARED(direct),         SHARED(proxies),       SHARED(transport),           SHARED(gpu_heap),
    SHARED(host_heap_size), SHARED(gpu_heap_size), SHARED(context_connections), SHARED(check),
    SHARED(stats)};

struct config {
    char version[16];
    uint64_t values[COUNT_OF(shared)];
    uint64_t traces;
};

static void compare(const char *call, const struct config *own, const struct config *theirs, int pe)
{
    if (strncmp(own->version, theirs->version, sizeof own->version) != 0)
        job_fail(STATUS_INVALID, call,
                 "PE %d runs Ferry %.15s and this PE %s; use one build on every PE", pe,
                 theirs->version, own->version);
    for (size_t i = 0; i < COUNT_OF(shared); i++)
        if (own->values[i] != theirs->values[i])
            job_fail(STATUS_INVALID, call,
                     "%s differs between PE %d and PE %d; give every PE the same value",
                     settings_name_of(shared[i].field), job.pe, pe);
    if (own->traces != theirs->traces)
        job_fail(STATUS_INVALID, call,
                 "FERRY_TRACE is set on only one of PE %d and PE %d; set it on every PE", job.pe,
                 pe);
}

void require_same_config(const char *call)
{
    struct config own = {.version = FERRY_VERSION, .traces = settings.trace != NULL};
    for (size_t i = 0; i < COUNT_OF(shared); i++)
        memcpy(&own.values[i], shared[i].field, shared[i].size);
    struct config *all = boot_gather(&own, sizeof own);
    for (int pe = 1; job.pe == 0 && pe < job.n_pes; pe++)
        compare(call, &own, &all[pe], pe);
    free(all);
}
