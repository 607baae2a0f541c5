// From a context's handle to the context, and from a PE's number in its team to that in the world.
// The one-sided entry points call this on the program's threads, with no lock.
#pragma once

#include "api/entry.h"
#include "base/runtime_state.h"
#include "coll/team.h"
#include "proxy/context.h"

#define MAX_CONTEXTS 16384

// A created context's handle is even. Its low bits choose its slot, and the rest count creations,
// so that the handle of a destroyed context is never valid again.
struct context_slot {
    _Atomic(shmem_ctx_t) handle; // SHMEM_CTX_INVALID while the slot is free
    struct context context;
    const struct team *team;
    struct context_slot *next_free;
};

extern HIDDEN struct context_slot context_slots[MAX_CONTEXTS];

// Says why the handle is not a host context's. It never returns STATUS_OK.
enum status context_refusal(const char *call, shmem_ctx_t ctx) COLD;

// NULL unless the handle is a created context's.
ALWAYS_INLINE struct context_slot *context_slot_find(shmem_ctx_t ctx)
{
    struct context_slot *slot = &context_slots[(uintptr_t)ctx / 2 % MAX_CONTEXTS];
    // Pairs with the release in open_slot.
    return atomic_load_explicit(&slot->handle, memory_order_acquire) == ctx && ctx ? slot : NULL;
}

// The PE's number in the world, unchecked: a bad context or PE gives one that is out of range.
ALWAYS_INLINE int context_world_pe(shmem_ctx_t ctx, int pe)
{
    if (likely(ctx == SHMEM_CTX_DEFAULT))
        return pe;
    const struct context_slot *slot = context_slot_find(ctx);
    return slot && (unsigned)pe < (unsigned)slot->team->size ? team_world_pe(slot->team, pe) : -1;
}

struct target {
    struct context *context;
    int pe; // in the world
};

// Checks that the library runs, that the context exists, and that its team has the PE.
ALWAYS_INLINE enum status target_find(const char *call, shmem_ctx_t ctx, int pe,
                                      struct target *target)
{
    *target = (struct target){&host_context, pe};
    if (likely(ctx == SHMEM_CTX_DEFAULT))
        return likely((unsigned)pe < runtime_pes)
                   ? STATUS_OK
                   : surely_error(runtime_refusal(call, pe, (int)runtime_pes));
    struct context_slot *slot = context_slot_find(ctx);
    if (unlikely(!slot))
        return surely_error(context_refusal(call, ctx));
    if (unlikely((unsigned)pe >= (unsigned)slot->team->size || !runtime_pes))
        return surely_error(runtime_refusal(call, pe, slot->team->size));
    *target = (struct target){&slot->context, team_world_pe(slot->team, pe)};
    return STATUS_OK;
}

// Completes the operations of every created context.
void contexts_quiet_all(const char *call);

// Defines shmem_NAME with a body in which `ctx` is the default context.
#define ENTRY_WITHOUT_CTX(result, name, parameters, ...)                                           \
    ENTRY(result, shmem_##name, ENTRY_ARGUMENTS parameters)                                        \
    {                                                                                              \
        shmem_ctx_t ctx = SHMEM_CTX_DEFAULT;                                                       \
        __VA_ARGS__;                                                                               \
    }

// Defines that and shmem_ctx_NAME, with one body.
#define ENTRY_WITH_CTX(result, name, parameters, ...)                                              \
    ENTRY_WITHOUT_CTX(result, name, parameters, __VA_ARGS__)                                       \
    ENTRY(result, shmem_ctx_##name, shmem_ctx_t ctx, ENTRY_ARGUMENTS parameters)                   \
    {                                                                                              \
        __VA_ARGS__;                                                                               \
    }
