#include "base/memory_file.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/descriptors.h"
#include "base/failure.h"

// Passing this limit raises a signal rather than an error.
static bool is_within_limit(size_t size)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || size <= limit.rlim_cur)
        return true;
    errno = EFBIG;
    return false;
}

bool shared_resize(int descriptor, size_t size)
{
    return is_within_limit(size) && ftruncate(descriptor, (off_t)size) == 0;
}

bool shared_grow(int descriptor, size_t size)
{
    return is_within_limit(size) &&
           TEMP_FAILURE_RETRY(fallocate(descriptor, 0, (off_t)size - 1, 1)) == 0;
}

int shared_create(const char *name, size_t size)
{
    descriptors_reserve_standard();
    int descriptor = memfd_create(name, MFD_CLOEXEC);
    if (descriptor >= 0 && fchmod(descriptor, S_IRUSR | S_IWUSR) == 0 &&
        shared_resize(descriptor, size))
        return descriptor;
    job_fail(STATUS_SYSTEM, NULL,
             "cannot create %zu bytes of shared memory: %s; see `ulimit -n` and `ulimit -f`", size,
             strerror(errno));
    if (descriptor >= 0)
        close(descriptor);
    return -1;
}
