#include "driver/bar.h"

#include <assert.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/failure.h"
#include "base/log.h"
#include "driver/cuda_driver.h"
#include "driver/cuda_loader.h"
#include "driver/gdrcopy_types.h"
#include "driver/gpu.h"

// One GDRCopy mapping. The list is in ascending order, so a reader never follows the `next` that
// bar_grow changes.
struct bar_window {
    size_t start; // these two are offsets from the range's base
    size_t end;
    struct gdrcopy_handle handle;
    char *pages;
    size_t page_bytes;
    size_t lead; // from `pages` to `start`
    struct bar_window *next;
};

static struct {
#define GDRCOPY_FUNCTION(result, name, parameters) result(*name) parameters;
#include "driver/gdrcopy_functions.def"
#undef GDRCOPY_FUNCTION
} api;

static void *library;
static struct gdr *session;
static char open_error[GPU_ERROR_BYTES]; // why there is no session

static bool find_symbols(void)
{
    bool found = true;
#define GDRCOPY_FUNCTION(result, name, parameters)                                                 \
    api.name = (__typeof__(api.name))dlsym(library, #name);                                        \
    found &= api.name != NULL;
#include "driver/gdrcopy_functions.def"
#undef GDRCOPY_FUNCTION
    return found || gpu_fail("libgdrapi.so.2 lacks a function of GDRCopy 2");
}

static bool open_session(void)
{
    library = cuda_open_runner();
    if (!library)
        library = dlopen("libgdrapi.so.2", RTLD_NOW);
    if (!library)
        return gpu_fail("GDRCopy is not installed (%s)", dlerror());
    if (!find_symbols())
        return false;
    session = api.gdr_open();
    return session ||
           gpu_fail(
               "gdr_open failed; load the gdrdrv module, or use a driver for CUDA 13.3 or later");
}

bool bar_start(void)
{
    if (!session && !open_error[0] && !open_session())
        snprintf(open_error, sizeof(open_error), "%s", gpu_error());
    return session || gpu_fail("%s", open_error);
}

void bar_stop(void)
{
    if (session)
        api.gdr_close(session);
    if (library)
        dlclose(library);
    session = NULL;
    library = NULL;
    open_error[0] = '\0';
}

static bool map_window(struct bar_window *window, uintptr_t first_page)
{
    int error = api.gdr_pin_buffer(session, first_page, window->page_bytes, 0, 0, &window->handle);
    if (error)
        return gpu_fail("gdr_pin_buffer of %zu bytes failed (%s); `nvidia-smi -q` shows how much "
                        "BAR1 space is free",
                        window->page_bytes, strerror(error));
    void *pages;
    error = api.gdr_map(session, window->handle, &pages, window->page_bytes);
    if (error) {
        api.gdr_unpin_buffer(session, window->handle);
        return gpu_fail("gdr_map of %zu bytes failed (%s)", window->page_bytes, strerror(error));
    }
    window->pages = pages;
    return true;
}

static struct bar_window **link_above(struct bar *bar, size_t extent)
{
    struct bar_window **link = &bar->first;
    while (*link && (*link)->start < extent)
        link = &(*link)->next;
    return link;
}

bool bar_grow(struct bar *bar, size_t extent)
{
    assert(session && extent > bar->extent);
    uintptr_t start = (uintptr_t)bar->base + bar->extent;
    struct bar_window window = {
        .start = bar->extent, .end = extent, .lead = start % GDRCOPY_PAGE_BYTES};
    window.page_bytes = round_up(window.lead + extent - bar->extent, GDRCOPY_PAGE_BYTES);
    // Without its kernel module, GDRCopy pins through the current context.
    if (!cuda_enter() || !cuda_leave_with(map_window(&window, start - window.lead)))
        return false;
    struct bar_window *kept = must_allocate(1, sizeof(*kept));
    *kept = window;
    *link_above(bar, bar->extent) = kept;
    bar->extent = extent;
    return true;
}

void bar_shrink(struct bar *bar, size_t extent)
{
    struct bar_window **link = link_above(bar, extent);
    while (*link) {
        struct bar_window *window = *link;
        *link = window->next;
        api.gdr_unmap(session, window->handle, window->pages, window->page_bytes);
        api.gdr_unpin_buffer(session, window->handle);
        free(window);
    }
    bar->extent = min_size(bar->extent, extent);
}

// The part of a range that lies in one window.
struct piece {
    struct gdrcopy_handle handle;
    char *address;
    size_t length;
};

static struct piece first_piece(const struct bar *bar, size_t offset, size_t length)
{
    const struct bar_window *window = bar->first;
    while (offset >= window->end)
        window = window->next;
    return (struct piece){window->handle, window->pages + window->lead + (offset - window->start),
                          min_size(length, window->end - offset)};
}

void bar_read(const struct bar *bar, size_t offset, void *dest, size_t length)
{
    for (size_t done = 0; done < length;) {
        struct piece piece = first_piece(bar, offset + done, length - done);
        if (api.gdr_copy_from_mapping(piece.handle, (char *)dest + done, piece.address,
                                      piece.length))
            job_fail(STATUS_SYSTEM, NULL, "gdr_copy_from_mapping failed at %p",
                     (void *)(bar->base + offset));
        done += piece.length;
    }
}

// A read's round trip takes as long as about a kilobyte does, so up to this step it reads the gaps.
#define LONGEST_COVERED_STEP 512

void bar_read_strided(const struct bar *bar, size_t offset, void *dest, struct strided shape)
{
    _Alignas(16) char range[8192];
    size_t step = (size_t)shape.source_step;
    struct strided part = shape;
    for (size_t done = 0; done < shape.count; done += part.count) {
        part.count =
            step > LONGEST_COVERED_STEP
                ? 1
                : strided_count_within(shape.block, shape.count - done, step, sizeof(range));
        bar_read(bar, offset + done * step, range, strided_span(shape.block, part.count, step));
        strided_copy((char *)dest + strided_offset(shape.dest_step, done), range, part);
    }
}

static void post_write(const struct bar *bar, size_t offset, const void *source, size_t length)
{
    for (size_t done = 0; done < length;) {
        struct piece piece = first_piece(bar, offset + done, length - done);
        if (api.gdr_copy_to_mapping(piece.handle, piece.address, (const char *)source + done,
                                    piece.length))
            job_fail(STATUS_SYSTEM, NULL, "gdr_copy_to_mapping failed at %p",
                     (void *)(bar->base + offset));
        done += piece.length;
    }
}

void bar_write(const struct bar *bar, size_t offset, const void *source, size_t length)
{
    assert(length > 0);
    post_write(bar, offset, source, length);
    // PCIe writes are posted, and the caller is about to report completion, so a read flushes them.
    char last;
    bar_read(bar, offset + length - 1, &last, 1);
}

// The last block's flush covers them all.
void bar_write_strided(const struct bar *bar, size_t offset, const void *source,
                       struct strided shape)
{
    for (size_t i = 0; i < shape.count; i++)
        (i + 1 < shape.count ? post_write : bar_write)(
            bar, offset + i * (size_t)shape.dest_step,
            (const char *)source + strided_offset(shape.source_step, i), shape.block);
}
