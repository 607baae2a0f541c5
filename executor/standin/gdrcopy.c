// The stand-in for libgdrapi, which libferry calls from any of its threads. The "BAR" is the
// driver's second mapping of device memory. As on PCIe, a write is posted: its last bytes stay
// invisible until the next access pushes them out.
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/copy.h"
#include "driver/gdrcopy_types.h"
#include "internal.h"

#define GDRCOPY_FUNCTION(result, name, parameters) STANDIN_API result name parameters;
#include "driver/gdrcopy_functions.def"
#undef GDRCOPY_FUNCTION

#define SMALL_BAR_BYTES ((size_t)16 << 20)

struct gdr {
    size_t pinned_bytes;
};

struct pin {
    char *start;
    size_t size;
    char *view;
    bool mapped;
};

static pthread_mutex_t posted_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    char *dest;
    size_t length;
    _Alignas(uint64_t) char bytes[64];
} posted;

static struct pin *pin_of(struct gdrcopy_handle handle)
{
    return (struct pin *)(void *)to_address(handle.h);
}

struct gdr *gdr_open(void)
{
    if (standin_has("no-gdrcopy") || standin_should_fail("gdr_open"))
        return NULL;
    standin_count_objects(1);
    return calloc(1, sizeof(struct gdr));
}

int gdr_close(struct gdr *session)
{
    REQUIRE(session->pinned_bytes == 0);
    free(session);
    standin_count_objects(-1);
    return 0;
}

int gdr_pin_buffer(struct gdr *session, unsigned long address, size_t size, uint64_t token,
                   uint32_t space, struct gdrcopy_handle *handle)
{
    // Without its kernel module, the real one calls CUDA here.
    standin_forbid_proxies("gdr_pin_buffer");
    REQUIRE(standin_device() >= 0 && !token && !space);
    REQUIRE(address % GDRCOPY_PAGE_BYTES == 0 && size % GDRCOPY_PAGE_BYTES == 0);
    if (standin_should_fail("gdr_pin_buffer") ||
        (standin_has("small-bar") && session->pinned_bytes + size > SMALL_BAR_BYTES))
        return ENOMEM;
    char *view = standin_pin_pages(to_address(address), size, 1);
    if (!view)
        return EINVAL;
    struct pin *pin = malloc(sizeof(*pin));
    REQUIRE(pin);
    *pin = (struct pin){to_address(address), size, view, false};
    handle->h = (uintptr_t)pin;
    session->pinned_bytes += size;
    standin_count_objects(1);
    return 0;
}

int gdr_unpin_buffer(struct gdr *session, struct gdrcopy_handle handle)
{
    struct pin *pin = pin_of(handle);
    REQUIRE(!pin->mapped);
    standin_pin_pages(pin->start, pin->size, -1);
    session->pinned_bytes -= pin->size;
    free(pin);
    standin_count_objects(-1);
    return 0;
}

int gdr_map(struct gdr *session, struct gdrcopy_handle handle, void **address, size_t size)
{
    struct pin *pin = pin_of(handle);
    REQUIRE(session && !pin->mapped && size == pin->size);
    if (standin_should_fail("gdr_map"))
        return EAGAIN;
    pin->mapped = true;
    *address = pin->view;
    return 0;
}

int gdr_unmap(struct gdr *session, struct gdrcopy_handle handle, void *address, size_t size)
{
    struct pin *pin = pin_of(handle);
    REQUIRE(session && pin->mapped && address == pin->view && size == pin->size);
    pin->mapped = false;
    return 0;
}

static void require_within(struct gdrcopy_handle handle, const char *address, size_t length)
{
    const struct pin *pin = pin_of(handle);
    REQUIRE(pin->mapped && address >= pin->view && address + length <= pin->view + pin->size);
}

static void push_posted(void)
{
    if (posted.length)
        copy_untorn(posted.dest, posted.bytes, posted.length);
    posted.length = 0;
}

int gdr_copy_to_mapping(struct gdrcopy_handle handle, void *dest, const void *source, size_t length)
{
    require_within(handle, dest, length);
    size_t landed = length - min_size(length, sizeof(posted.bytes));
    pthread_mutex_lock(&posted_lock);
    push_posted();
    memcpy(dest, source, landed);
    posted.dest = (char *)dest + landed;
    posted.length = length - landed;
    memcpy(posted.bytes, (const char *)source + landed, posted.length);
    pthread_mutex_unlock(&posted_lock);
    return 0;
}

int gdr_copy_from_mapping(struct gdrcopy_handle handle, void *dest, const void *source,
                          size_t length)
{
    require_within(handle, source, length);
    pthread_mutex_lock(&posted_lock);
    push_posted();
    copy_untorn(dest, source, length);
    pthread_mutex_unlock(&posted_lock);
    return 0;
}
