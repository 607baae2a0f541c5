// Counts what it costs to reach a node peer whose GPU is hidden, or whose buffer is cuMemCreate's.
#include "../gpu/kernels/sharing.cuh"
#include "counts.h"

static void count_traffic(const char *memory, uint64_t *window)
{
    for (Sender sender : {Sender::KERNEL, Sender::STREAM}) {
        Traffic traffic(window);
        counting("a put and an atomic to %s, from a %s", memory,
                 sender == Sender::KERNEL ? "kernel" : "stream");
        Counts counts = count([&] { traffic.send(sender); });
        traffic.check();
        AT_MOST(counts.commands, 0);
        AT_MOST(counts.network_operations, 0);
    }
}

CASE(heap)
{
    Buffer<uint64_t> window(window_words);
    count_traffic("the heap", window.get());
}

CASE(virtual_memory)
{
    Segment segment(3, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
    shmemx_buffer_t handle;
    OK(shmemx_buffer_register_symmetric(segment.buffer(), segment.buffer_bytes(), &handle));
    count_traffic("cuMemCreate's memory", segment.around(2, window_words));
    OK(shmemx_buffer_unregister(handle));
}
