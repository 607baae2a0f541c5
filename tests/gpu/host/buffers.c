// Checks the registration of the program's own buffers, local and symmetric.
#include <string.h>

#include "harness.h"

static shmemx_buffer_t register_local(void *address, size_t size)
{
    shmemx_buffer_t handle = SHMEMX_BUFFER_INVALID;
    CHECK_EQUAL(shmemx_buffer_register(address, size, &handle), 0);
    CHECK(handle != SHMEMX_BUFFER_INVALID);
    return handle;
}

static shmemx_buffer_t register_symmetric(void *address, size_t size)
{
    shmemx_buffer_t handle = SHMEMX_BUFFER_INVALID;
    CHECK_EQUAL(shmemx_buffer_register_symmetric(address, size, &handle), 0);
    CHECK(handle != SHMEMX_BUFFER_INVALID);
    return handle;
}

static void unregister(shmemx_buffer_t handle)
{
    CHECK_EQUAL(shmemx_buffer_unregister(handle), 0);
}

long send_around(char *dest, char *source, size_t length)
{
    static unsigned round;
    round += 10;
    fill(source, length, round + (unsigned)me);
    shmem_barrier_all();
    long copies = standin_calls("cuMemcpyAsync");
    shmem_putmem(dest, source, length, right);
    shmem_barrier_all();
    CHECK(is_filled(dest, length, round + (unsigned)left));
    fill(source, length, 0);
    shmem_getmem(source, dest, length, right);
    CHECK(is_filled(source, length, round + (unsigned)me));
    shmem_barrier_all();
    return standin_calls("cuMemcpyAsync") - copies;
}

static bool right_is_mapped(void)
{
    return *(char **)view((const void *)(kernel_state()->heap.mapped + right), sizeof(char *));
}

CASE(local)
{
    char *dest = shmemg_malloc(MIB);
    char *memory = standin_allocate(MIB);
    bool in_place = kernel_state()->needs_flush && !right_is_mapped();
    CHECK(send_around(dest, memory + 3, 5000) > 0);

    shmemx_buffer_t handle = register_local(memory + 3, 5000);
    shmemx_buffer_t overlapping = register_local(memory + 4001, 70000);
    shmemx_buffer_t byte = register_local(memory + MIB - 1, 1);
    CHECK(register_local(memory + 3, 5000) == handle && overlapping != handle);
    CHECK(!shmem_addr_accessible(memory + 3, right));
    unregister(handle);
    long copies = send_around(dest, memory + 3, 5000) + send_around(dest, memory + 4001, 70000) +
                  send_around(dest, memory + MIB - 1, 1);
    CHECK_EQUAL(copies == 0, in_place);
    send_around(dest, memory + 3, 70000); // no one registration holds it
    unregister(handle);
    CHECK_EQUAL(shmemx_buffer_unregister(handle), -1);
    CHECK(send_around(dest, memory + 3, 5000) > 0);
    unregister(overlapping);
    unregister(byte);
    CHECK_EQUAL(kernel_state()->registered_count, 0);

    unregister(register_local(dest + 1, 10));
    char *pinned = standin_allocate_pinned(MIB);
    handle = register_local(pinned + 1, 200000);
    send_around(dest, pinned + 1, 200000);
    unregister(handle);
    standin_release_pinned(pinned);
    standin_release(memory);
}

void check_symmetric(char *buffer, size_t size)
{
    char *source = standin_allocate(size);
    CHECK(shmem_addr_accessible(buffer + size - 1, right));
    send_around(buffer, source, size);
    standin_release(source);
    if (size < 16)
        return;
    uint64_t *word = (uint64_t *)(void *)(buffer + (8 - (uintptr_t)buffer % 8));
    *(uint64_t *)view(word, sizeof(*word)) = 0;
    shmem_barrier_all();
    for (int i = 0; i < 10; i++)
        shmem_uint64_atomic_add(word, 1, 0);
    shmem_barrier_all();
    CHECK_EQUAL(shmem_uint64_atomic_fetch(word, 0), 10 * n_pes);
    shmem_barrier_all();
}

// A kernel's entry maps the PEs that the heap does, at the buffer's own first byte.
static void check_kernel_entry(char *buffer, size_t size)
{
    const struct ferry_device_state *state = kernel_state();
    const struct ferry_device_segment *entry = view(state->registered, sizeof(*entry));
    CHECK(state->registered_count == 1 && entry->base == buffer && entry->extent == size);
    char *peer = *(char **)view((const void *)(entry->mapped + right), sizeof(char *));
    CHECK_EQUAL(peer != NULL, right_is_mapped());
    fill(buffer, size, (unsigned)me);
    shmem_barrier_all();
    CHECK(!peer || is_filled(peer, size, (unsigned)right));
    shmem_barrier_all();
}

// An older buffer holds only the first element of dest.
static void exchange_in_overlapping_buffers(void)
{
    const size_t count = 100, total = count * (size_t)n_pes, bytes = 2 * total * sizeof(long);
    long *dest = standin_allocate(bytes), *source = shmemg_malloc(bytes);
    shmemx_buffer_t first = register_symmetric(dest, sizeof(long));
    shmemx_buffer_t whole = register_symmetric(dest, bytes);
    long *sent = view(source, bytes), *received = memset(view(dest, bytes), 0, bytes);
    for (size_t i = 0; i < total; i++)
        sent[i] = (long)(me * total + i);
    CHECK_EQUAL(shmem_long_alltoalls(SHMEM_TEAM_WORLD, dest, source, 2, 1, count), 0);
    for (size_t i = 0; i < total; i++)
        CHECK_EQUAL(received[2 * i], i / count * total + me * count + i % count);
    unregister(whole);
    unregister(first);
    shmemg_free(source);
    standin_release(dest);
}

CASE(symmetric)
{
    char *memory = standin_allocate(MIB + 16 * (size_t)me);
    // Each PE's buffer lies at another place in its allocation.
    char *start = memory + 16 * (size_t)me;
    shmemx_buffer_t handle = register_symmetric(start + 5, 100000);
    check_kernel_entry(start + 5, 100000);
    check_symmetric(start + 5, 100000);

    shmemx_buffer_t overlapping = register_symmetric(start + 90001, 200000);
    shmemx_buffer_t byte = register_symmetric(start + MIB - 1, 1);
    CHECK(register_symmetric(start + 5, 100000) == handle);
    unregister(handle);
    check_symmetric(start + 5, 100000);
    unregister(handle);
    CHECK(!shmem_addr_accessible(start + 5, right));
    check_symmetric(start + 90001, 200000);
    check_symmetric(start + MIB - 1, 1);
    unregister(overlapping);
    unregister(byte);
    standin_release(memory);

    char *pinned = standin_allocate_pinned(MIB);
    handle = register_symmetric(pinned + 3, 9000);
    check_symmetric(pinned + 3, 9000);
    unregister(handle);
    standin_release_pinned(pinned);

    char *block = shmemg_malloc(100);
    unregister(register_symmetric(block, 100));
    check_symmetric(block, 100);
    exchange_in_overlapping_buffers();
}

static void check_refused(int result, const char *cause)
{
    const char *messages = captured_messages();
    if (!strstr(messages, cause))
        fprintf(stderr, "no \"%s\" in: %s\n", cause, messages);
    CHECK(result == -1 && strstr(messages, cause));
}

void refuse_symmetric(void *address, size_t size, const char *cause)
{
    shmemx_buffer_t handle = 99;
    long before = standin_live_objects();
    capture_messages();
    check_refused(shmemx_buffer_register_symmetric(address, size, &handle), cause);
    CHECK(handle == 99 && standin_live_objects() == before);
}

// The collective call fails on every PE although only the last is at fault.
static void refuse(void *address, size_t size, void *good, const char *cause)
{
    shmemx_buffer_t handle = 99;
    capture_messages();
    check_refused(shmemx_buffer_register(address, size, &handle), cause);
    CHECK_EQUAL(handle, 99);
    refuse_symmetric(me == n_pes - 1 ? address : good, size, cause);
}

static void refuse_stale(char *good)
{
    char *memory = standin_allocate(4096);
    shmemx_buffer_t handle = register_local(memory, 4096);
    standin_release(memory);
    refuse(memory, 8, good, "freed");
    // The kernel hands out the address that was just given back.
    char *reallocated = standin_allocate(4096);
    if (reallocated == memory) {
        capture_messages();
        check_refused(shmemx_buffer_register(reallocated, 4096, &handle), "unregister handle");
    }
    unregister(handle);
    unregister(register_local(reallocated, 4096));
    standin_release(reallocated);
}

static void refuse_too_many(char *good)
{
    shmemx_buffer_t handles[1024];
    for (size_t i = 0; i < COUNT(handles); i++)
        handles[i] = register_local(good + i, 1);
    refuse(good, 2, good, "1024 buffers");
    for (size_t i = 0; i < COUNT(handles); i++)
        unregister(handles[i]);
}

CASE(bad)
{
    char *good = standin_allocate(4096);
    char *managed = standin_allocate_managed(4096);
    char pageable[8];
    refuse(NULL, 8, good, "NULL");
    refuse(good, 0, good, "size is 0");
    refuse(good, 4097, good, "past the end");
    refuse(good, SIZE_MAX, good, "past the end");
    refuse(managed, 8, good, "managed");
    refuse(pageable, 8, good, "neither device nor pinned");
    refuse_stale(good);
    refuse_too_many(good);
    CHECK_EQUAL(shmemx_buffer_register(good, 8, NULL), -1);
    CHECK_EQUAL(shmemx_buffer_unregister(SHMEMX_BUFFER_INVALID), -1);
    CHECK_EQUAL(shmemx_buffer_unregister(123456), -1);

    refuse_symmetric(good, 8 + (size_t)me, "the size is 8 on PE 0");
    refuse_symmetric(good + me, 8, "modulo 16");
    shmemx_buffer_t handle = register_symmetric(good, 1024);
    refuse_symmetric(good + 16 * (size_t)me, 64, "overlaps");
    check_symmetric(good, 1024);
    unregister(handle);
    standin_release(good);
    standin_release(managed);
}

// Transfers cross the edges between its registrations, which lie 1 GiB apart.
CASE(large)
{
    const size_t size = 5120 * MIB + 77;
    char *memory = standin_allocate(size + 1);
    char *source = standin_allocate(size);
    shmemx_buffer_t target = register_symmetric(memory + 1, size);
    shmemx_buffer_t local = register_local(source, size);
    send_around(memory + 4096 * MIB - 1000, source + 2048 * MIB - 77, 100000);
    check_symmetric(memory + size - 99, 100);
    unregister(local);
    unregister(target);
    standin_release(source);
    standin_release(memory);
}
