// Checks that what the CPU writes through the BAR cannot pass a NIC's earlier write, which may
// still be on the bus when the request arrives. The linker sends the BAR's calls here.
#include <string.h>

#include "boot/boot.h"
#include "gpu/memory/view.h"
#include "gpu/serve/serve.h"
#include "unit/unit.h"

static bool nic_write_on_bus;
static int reads, writes;

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names.
__typeof__(bar_read) __wrap_bar_read;
__typeof__(bar_write) __wrap_bar_write;
__typeof__(bar_write_strided) __wrap_bar_write_strided;

void __wrap_bar_read(const struct bar *bar, size_t offset, void *dest, size_t length)
{
    (void)bar, (void)offset;
    memset(dest, 0, length);
    nic_write_on_bus = false;
    reads++;
}

void __wrap_bar_write(const struct bar *bar, size_t offset, const void *source, size_t length)
{
    (void)bar, (void)offset, (void)source, (void)length;
    assert_false(nic_write_on_bus);
    writes++;
}

void __wrap_bar_write_strided(const struct bar *bar, size_t offset, const void *source,
                              struct strided shape)
{
    __wrap_bar_write(bar, offset, source, shape.block);
}
// NOLINTEND(bugprone-reserved-identifier)

// Returns how many reads the request took.
static int serve(int mode, struct request request)
{
    static uint32_t id;
    job.n_pes = 1;
    struct segment *segment = segment_create(id++, NULL);
    gpu_view_create(segment, &gpu_modes[mode]);
    nic_write_on_bus = !segment->relayed;
    reads = writes = 0;
    assert_int_equal(bar_serve(segment, &request, NULL), NET_SERVED);
    assert_int_equal(writes, 1);
    return reads;
}

CASE(a_strided_put_flushes_only_where_a_nic_writes)
{
    struct request put = {.kind = REQUEST_PUT, .length = 8, .block = 4, .step = 8, .payload = ""};
    assert_int_equal(serve(MODE_GDRCOPY_NIC, put), 1);
    assert_int_equal(serve(MODE_GDRCOPY, put), 0);
}

CASE(a_swap_flushes)
{
    struct request swap = {
        .kind = REQUEST_ATOMIC, .length = 8, .atomic = FERRY_ATOMIC_SWAP, .operand = 1};
    assert_int_equal(serve(MODE_GDRCOPY_NIC, swap), 1);
}
