#include "net/rdma/system.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/settings.h"
#include "net/rdma/rdma.h"

#define SMALL_HEAP_BYTES (8 << 20)

#define MEMLOCK_REMEDY                                                                             \
    "raise it with `ulimit -l unlimited`, in limits.conf, with LimitMEMLOCK for slurmd, or with "  \
    "`--ulimit memlock=-1` for a container"

static bool is_among(const char *entry, size_t length, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (length > 0 && strlen(names[i]) == length && memcmp(entry, names[i], length) == 0)
            return true;
    return false;
}

// Drops what follows a device and its port: a count for NVSHMEM, or a rail and a plane for NCCL.
static size_t without_extra_fields(const char *entry, size_t length)
{
    const char *first = memchr(entry, ':', length);
    const char *second =
        first ? memchr(first + 1, ':', (size_t)(entry + length - first - 1)) : NULL;
    if (!second)
        return length;
    return (size_t)((second == first + 1 ? first : second) - entry);
}

// A ^ excludes every entry after it. NCCL's = asks for whole names, which these always are.
enum rdma_verdict rdma_judge_device(const char *const *names, size_t count)
{
    enum rdma_verdict verdict = RDMA_ALLOWED;
    bool excludes = false;
    for (const char *entry = settings.rdma_devices; entry && *entry;) {
        size_t length = strcspn(entry, ",^= \t\r\n\"'");
        bool matches = is_among(entry, length, names, count) ||
                       is_among(entry, without_extra_fields(entry, length), names, count);
        excludes |= *entry == '^';
        if (excludes && matches)
            return RDMA_RULED_OUT;
        if (!excludes && length > 0 && verdict != RDMA_NAMED)
            verdict = matches ? RDMA_NAMED : RDMA_RULED_OUT;
        entry += max_size(length, 1);
    }
    return verdict;
}

// Asks the kernel, because privileges lift the limit. No page is touched.
static bool may_lock(size_t bytes)
{
    void *range = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (range == MAP_FAILED)
        return true;
    bool allowed = mlock2(range, bytes, MLOCK_ONFAULT) == 0 || (errno != ENOMEM && errno != EPERM);
    munmap(range, bytes);
    return allowed;
}

// Raises the limit as far as allowed. Returns it if it binds this process, and otherwise
// RLIM_INFINITY.
static rlim_t memlock_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0)
        return RLIM_INFINITY;
    // Launchers often pass on a low soft limit where the hard one is high.
    if (limit.rlim_cur < limit.rlim_max) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_MEMLOCK, &limit);
    }
    if (limit.rlim_max == RLIM_INFINITY || may_lock(limit.rlim_max + (1 << 20)))
        return RLIM_INFINITY;
    return limit.rlim_max;
}

bool rdma_memlock_is_limited(void)
{
    return memlock_limit() != RLIM_INFINITY;
}

bool rdma_check_memlock(const char *device, struct net_reason *why_not)
{
    size_t needed = (size_t)settings.proxies * rdma_endpoint_bytes() +
                    (settings.host_heap_size ? settings.host_heap_size : SMALL_HEAP_BYTES);
    rlim_t limit = memlock_limit();
    if (limit >= needed)
        return true;
    return net_refuse(why_not,
                      "%s needs at least %zu KiB of locked memory, and the memlock limit is %zu "
                      "KiB; " MEMLOCK_REMEDY,
                      device, needed >> 10, (size_t)limit >> 10);
}

static const char *registration_remedy(const struct net_memory *memory, int error)
{
    if (memory->device)
        return "GPUDirect needs dma-buf support in the NVIDIA open kernel modules, in the NIC's "
               "driver and in rdma-core (45 for Intel, 48 for Broadcom), or the nvidia-peermem "
               "module";
    if (error == EFAULT)
        return "the whole range has to be mapped and writable";
    if (error == ENOMEM)
        return "free some memory, or use a smaller heap or fewer registered buffers";
    return "look in dmesg for the driver's reason, or use FERRY_TRANSPORT=tcp";
}

void rdma_explain_registration(const char *device, const struct net_memory *memory, int error,
                               const char *cause, struct net_reason *why)
{
    char remedy[256];
    rlim_t limit = memlock_limit();
    if (!memory->device && (error == ENOMEM || error == EPERM) && limit != RLIM_INFINITY)
        snprintf(remedy, sizeof(remedy), "the memlock limit is %zu KiB, so " MEMLOCK_REMEDY,
                 (size_t)limit >> 10);
    else
        snprintf(remedy, sizeof(remedy), "%s", registration_remedy(memory, error));
    net_refuse(why, "%s cannot register %zu bytes of %s memory: %s; %s", device, memory->length,
               memory->device ? "GPU" : "host", cause, remedy);
}
