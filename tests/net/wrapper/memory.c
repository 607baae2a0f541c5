// The wrapper's regions, and what a NIC would do to them.
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "wrapper.h"

// No header of a real active message begins like this.
#define ATOMIC_MARK UINT64_C(0xa70a1c5eedf00dff)

struct region {
    struct net_region outer;
    struct net_region *inner;
    struct region *next;
};

struct atomic_message {
    uint64_t mark;
    struct net_key key;
    uint64_t offset;
    uint64_t compare_swap;
    uint64_t operand;
    uint64_t comparand;
};

// Guards the list, and makes this PE's atomics atomic with one another.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct region *regions;

// The stand-in driver maps GPU memory a second time, for what a NIC would reach over the bus. The
// PTX runner has a driver of its own, which comes before one that is preloaded.
static void *bus_address(const struct net_memory *memory)
{
    void *runner = dlopen("libferry_ptx.so.1", RTLD_NOW | RTLD_NOLOAD);
    void *(*translate)(const void *, size_t, bool) =
        dlsym(runner ? runner : RTLD_DEFAULT, "standin_bus_address");
    return translate ? translate(memory->base, memory->length, memory->dmabuf >= 0) : NULL;
}

struct net_region *wrapper_register(const struct net_memory *memory, struct net_reason *why)
{
    struct net_memory reachable = *memory;
    if (memory->device && wrapper.device) {
        reachable = (struct net_memory){bus_address(memory), memory->length, .dmabuf = -1};
        if (!reachable.base) {
            snprintf(why->text, sizeof why->text, "the test transport cannot reach this range");
            return NULL;
        }
    }
    struct net_region *inner = wrapper.inner->register_memory(&reachable, why);
    if (!inner)
        return NULL;
    struct region *region = must_allocate(1, sizeof *region);
    pthread_mutex_lock(&lock);
    *region = (struct region){{*memory, inner->key}, inner, regions};
    regions = region;
    pthread_mutex_unlock(&lock);
    return &region->outer;
}

void wrapper_deregister(struct net_region *outer)
{
    struct region *region = CONTAINER_OF(outer, struct region, outer);
    pthread_mutex_lock(&lock);
    struct region **place = &regions;
    while (*place != region)
        place = &(*place)->next;
    *place = region->next;
    pthread_mutex_unlock(&lock);
    wrapper.inner->deregister_memory(region->inner);
    free(region);
}

void wrapper_translate(struct net_transfer *transfer)
{
    if (!transfer->region)
        return;
    const struct net_memory *memory = &transfer->region->memory;
    size_t offset = (uintptr_t)transfer->local - (uintptr_t)memory->base;
    if (offset > memory->length || transfer->length > memory->length - offset)
        fatal(NULL, "test transport: the local side of a transfer is outside its region");
    transfer->region = CONTAINER_OF(transfer->region, struct region, outer)->inner;
    transfer->local = (char *)transfer->region->memory.base + offset;
}

bool wrapper_post_atomic(struct net_link *inner, const struct net_atomic *atomic)
{
    if (wrapper.inner_abilities.atomics)
        return wrapper.inner->atomic(inner, atomic);
    const struct atomic_message message = {ATOMIC_MARK,     *atomic->key,
                                           atomic->offset,  atomic->compare_swap,
                                           atomic->operand, atomic->comparand};
    const struct net_am am = {
        .header = &message.mark,
        .header_length = sizeof message.mark,
        .payload = &message.key,
        .payload_length = sizeof message - sizeof message.mark,
        .reply = atomic->old,
        .reply_length = sizeof *atomic->old,
    };
    return wrapper.inner->send_am(inner, &am);
}

static uint64_t *find_word(const struct atomic_message *atomic)
{
    for (const struct region *region = regions; region; region = region->next) {
        const struct net_memory *memory = &region->inner->memory;
        char *word = (char *)memory->base + atomic->offset;
        if (memcmp(&region->outer.key, &atomic->key, sizeof atomic->key) == 0 &&
            atomic->offset + sizeof(uint64_t) <= memory->length && (uintptr_t)word % 8 == 0)
            return (uint64_t *)word;
    }
    fatal(NULL, "test transport: an atomic is misaligned or outside every region");
}

bool wrapper_serve_atomic(const void *message, size_t length, void *reply)
{
    const struct atomic_message *atomic = message;
    if (length != sizeof *atomic || atomic->mark != ATOMIC_MARK)
        return false;
    pthread_mutex_lock(&lock);
    uint64_t *word = find_word(atomic);
    uint64_t old = __atomic_load_n(word, __ATOMIC_RELAXED);
    for (int i = 0; i < 16; i++) // room for a processor's atomic to get lost in
        cpu_relax();
    // The releases pair with the acquire load of a wait on the word.
    if (!atomic->compare_swap)
        __atomic_store_n(word, old + atomic->operand, __ATOMIC_RELEASE);
    else if (old == atomic->comparand)
        __atomic_store_n(word, atomic->operand, __ATOMIC_RELEASE);
    pthread_mutex_unlock(&lock);
    memcpy(reply, &old, sizeof old);
    return true;
}
