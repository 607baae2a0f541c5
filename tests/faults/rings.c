// Checks what the library reports when a ring holds an invalid command, or does not drain.
#include "api/team.h"
#include "faults/harness.h"
#include "proxy/engine.h"
#include "proxy/ring.h"

static void run_command(struct ferry_command command)
{
    static _Alignas(CACHE_LINE) char memory[1 << 17];
    static struct ring ring;
    CHECK(ferry_ring_bytes(256) <= sizeof(memory));
    ring_open(&ring, shards, CHANNEL_DEVICE, memory, 256);
    command.segment = SEGMENT_CONTROL;
    ring.slots[0] = ferry_slot_encode(&command, 1);
    ring_execute_command(&ring, &ring.slots[0]);
}

#define BAD_COMMAND(name, cause, ...)                                                              \
    FATAL(command_##name, "a kernel's command (operation *) " cause "; a stray store",             \
          run_command((struct ferry_command){__VA_ARGS__}))

BAD_COMMAND(opcode, "is no command", .opcode = 15)
BAD_COMMAND(pe, "names a PE that its ring does not serve", .width = 8, .pe = 1)
BAD_COMMAND(offset, "lies outside symmetric memory", .width = 8, .offset = 1L << 40)
BAD_COMMAND(width, "has no such width", .width = 9)
BAD_COMMAND(atomic, "is no atomic that the proxy can perform", .opcode = FERRY_OP_ATOMIC,
            .width = 2)
BAD_COMMAND(length, "is too long for the bounce space", .opcode = FERRY_OP_PUT_BOUNCED,
            .b = FERRY_MAX_BOUNCED + 1)
#define STRIDED .opcode = FERRY_OP_GET_BOUNCED, .width = 8
BAD_COMMAND(part_of_element, "has no such width", STRIDED, .a = 16, .b = 12)
BAD_COMMAND(no_elements, "lies outside symmetric memory", STRIDED, .a = 16)
BAD_COMMAND(step_above, "lies outside symmetric memory", STRIDED, .a = 1L << 40, .b = 16)
BAD_COMMAND(step_below, "lies outside symmetric memory", STRIDED, .a = -8UL, .b = 16)
BAD_COMMAND(step_wraps, "lies outside symmetric memory", STRIDED, .a = 1UL << 63, .b = 24)
BAD_COMMAND(address, "points at local memory that the proxy cannot reach", .opcode = FERRY_OP_PUT,
            .b = 8)
BAD_COMMAND(flush, "needs a GPU heap", .opcode = FERRY_OP_FLUSH)
BAD_COMMAND(team, "names no team", .opcode = FERRY_OP_SYNC)

FATAL(command_team_out_of_range, "a kernel's command (operation *) names no team", shmemg_malloc(8),
      run_command((struct ferry_command){.opcode = FERRY_OP_SYNC, .a = 1 << 20}))

static uint64_t slot_of(shmem_team_t handle)
{
    struct team *team;
    CHECK_EQUAL(team_find("test", handle, &team), STATUS_OK);
    return (uint64_t)team->slot;
}

// The barrier is that of a kernel of the program's, for which the call cannot wait. With no PE
// mapped, it is the proxy that waits.
JOB_CASE(destroy_busy_team, 2, "FERRY_DIRECT=0", 1,
         "shmem_team_destroy: a kernel is still in a collective of the team")
{
    static long never;
    shmem_team_t team;
    shmem_init();
    shmemg_malloc(8);
    shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 2, NULL, 0, &team);
    if (forked_pe == 1)
        shmem_long_wait_until(&never, SHMEM_CMP_NE, 0);
    run_command((struct ferry_command){.opcode = FERRY_OP_SYNC, .a = slot_of(team)});
    shmem_team_destroy(team);
}

#define TWO_RINGS "FERRY_RINGS=2 FERRY_RING_SLOTS=256 "

static struct ring_set *attach_rings(void)
{
    static _Alignas(CACHE_LINE) char memory[1 << 18];
    shmem_init();
    struct ring_shape shape = engine_ring_shape();
    CHECK(shape.count * ferry_ring_bytes(shape.slots) <= sizeof(memory));
    return engine_attach_rings(&device_context, memory);
}

JOB_CASE(endless_drain, 1, TWO_RINGS SHORT_TIMEOUT, 1,
         "drain: waited * for kernels' commands in 3 ring slots to complete")
{
    attach_rings();
    lock_acquire(&shards->lock);
    shards->rings->drain_to = 3;
    lock_release(&shards->lock);
    engine_drain_rings("drain");
}

static bool kernel_goes_on;

void __real_ring_close(struct ring *ring);

// Between the end of one ring and that of the next, the next takes a command that stays in flight.
void __wrap_ring_close(struct ring *ring)
{
    static const struct net_link silent;
    __real_ring_close(ring);
    if (!kernel_goes_on)
        return;
    lock_acquire(&shards->lock);
    shards->rings->completions[0] = (struct completion){.link = &silent, .sequence = 1, .span = 1};
    shards->rings->head = 1;
    lock_release(&shards->lock);
}

JOB_CASE(command_after_the_drain, 1, TWO_RINGS, 1,
         "a kernel is still issuing commands on a context that is being destroyed; synchronise")
{
    kernel_goes_on = true;
    engine_detach_rings("detach", attach_rings());
}
