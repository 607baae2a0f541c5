// Contexts and sessions, and the calls that order and complete a context's operations.
#include "api/context.h"

#include <assert.h>
#include <pthread.h>

#include "api/team.h"
#include "base/failure.h"
#include "gpu/kernels/contexts.h"
#include "proxy/access.h"

#define KNOWN_OPTIONS                                                                              \
    (SHMEM_CTX_SERIALIZED | SHMEM_CTX_PRIVATE | SHMEM_CTX_NOSTORE | SHMEM_DEVICE_CTX)

struct context_slot context_slots[MAX_CONTEXTS];

// Guards the slots and the rest of these.
static pthread_mutex_t slots_lock = PTHREAD_MUTEX_INITIALIZER;
static size_t slots_used; // those from here on have not been used since the library started
static struct context_slot *free_slots;
static uintptr_t creations;

enum status context_refusal(const char *call, shmem_ctx_t ctx)
{
    enum status status = runtime_check(call);
    if (status)
        return status;
    if (ctx == SHMEM_CTX_INVALID)
        return status_fail(STATUS_INVALID, call,
                           "the context is SHMEM_CTX_INVALID; check the result of creating it");
    if (gpu_context_team(ctx))
        return status_fail(STATUS_INVALID, call,
                           "%p is a device context, which only kernels can use", (void *)ctx);
    return status_fail(STATUS_INVALID, call,
                       "%p is not a host context: it has been destroyed, or was never created",
                       (void *)ctx);
}

// Every team has a first PE.
ALWAYS_INLINE enum status context_find(const char *call, shmem_ctx_t ctx, struct context **context)
{
    struct target target;
    enum status status = target_find(call, ctx, 0, &target);
    *context = target.context;
    return status;
}

static bool is_open(const struct context_slot *slot)
{
    return atomic_load_explicit(&slot->handle, memory_order_relaxed) != SHMEM_CTX_INVALID;
}

static void close_slot(struct context_slot *slot)
{
    assert(is_open(slot));
    atomic_store_explicit(&slot->handle, SHMEM_CTX_INVALID, memory_order_relaxed);
    context_close(&slot->context);
    slot->next_free = free_slots;
    free_slots = slot;
}

static void close_all(const char *call)
{
    (void)call;
    pthread_mutex_lock(&slots_lock);
    for (size_t i = 0; i < slots_used; i++)
        if (is_open(&context_slots[i]))
            close_slot(&context_slots[i]);
    slots_used = 0;
    free_slots = NULL;
    pthread_mutex_unlock(&slots_lock);
}

static void close_for_team(const char *call, const struct team *team)
{
    pthread_mutex_lock(&slots_lock);
    for (size_t i = 0; i < slots_used; i++) {
        struct context_slot *slot = &context_slots[i];
        if (is_open(slot) && slot->team == team) {
            access_quiet(call, &slot->context);
            close_slot(slot);
        }
    }
    pthread_mutex_unlock(&slots_lock);
}

static struct context_slot *take_slot(void)
{
    struct context_slot *slot = free_slots;
    if (slot) {
        free_slots = slot->next_free;
        return slot;
    }
    if (slots_used == 0) {
        static struct stop_step step = {.run = close_all};
        runtime_at_stop(&step);
        team_on_destroy(close_for_team);
    }
    return slots_used < MAX_CONTEXTS ? &context_slots[slots_used++] : NULL;
}

static shmem_ctx_t open_slot(struct context_slot *slot, const struct team *team)
{
    assert(!is_open(slot));
    context_open(&slot->context);
    slot->team = team;
    uintptr_t number = ++creations * MAX_CONTEXTS + (uintptr_t)(slot - context_slots);
    shmem_ctx_t handle = (shmem_ctx_t)(number * 2); // NOLINT(performance-no-int-to-ptr)
    // Pairs with the acquire in context_slot_find.
    atomic_store_explicit(&slot->handle, handle, memory_order_release);
    return handle;
}

static enum status open_on_host(const char *call, const struct team *team, shmem_ctx_t *ctx)
{
    pthread_mutex_lock(&slots_lock);
    struct context_slot *slot = take_slot();
    if (slot)
        *ctx = open_slot(slot, team);
    pthread_mutex_unlock(&slots_lock);
    return slot ? STATUS_OK
                : status_fail(STATUS_NO_MEMORY, call,
                              "this PE has %d contexts, which is the limit; destroy some",
                              MAX_CONTEXTS);
}

// The standard's options only restrict how the program will use the context, and change nothing.
static int create(const char *call, shmem_team_t handle, long options, shmem_ctx_t *ctx)
{
    if (ctx)
        *ctx = SHMEM_CTX_INVALID;
    enum status status = runtime_check(call) ?: check_pointer(call, "ctx", ctx);
    if (!status && handle == SHMEM_TEAM_INVALID)
        return -1;
    struct team *team;
    status = status ?: team_find(call, handle, &team);
    if (status)
        return entry_fail(status);
    if (options & ~KNOWN_OPTIONS)
        return entry_refuse(status_fail(STATUS_INVALID, call, "0x%lx is not a context option",
                                        options & ~KNOWN_OPTIONS),
                            -1);
    if (options & SHMEM_DEVICE_CTX)
        return entry_refuse(gpu_context_open(call, team, ctx), -1);
    return entry_refuse(open_on_host(call, team, ctx), -1);
}

void contexts_quiet_all(const char *call)
{
    pthread_mutex_lock(&slots_lock);
    for (size_t i = 0; i < slots_used; i++)
        if (is_open(&context_slots[i]))
            access_quiet(call, &context_slots[i].context);
    pthread_mutex_unlock(&slots_lock);
}

ENTRY(int, shmem_ctx_create, long options, shmem_ctx_t *ctx)
{
    return create(__func__, SHMEM_TEAM_WORLD, options, ctx);
}

ENTRY(int, shmem_team_create_ctx, shmem_team_t team, long options, shmem_ctx_t *ctx)
{
    return create(__func__, team, options, ctx);
}

// The context goes even if its operations cannot be completed. That is an error only if it is news.
static enum status destroy(const char *call, struct context_slot *slot)
{
    enum status status = job_has_failed() ? STATUS_OK : access_quiet(call, &slot->context);
    pthread_mutex_lock(&slots_lock);
    close_slot(slot);
    pthread_mutex_unlock(&slots_lock);
    return status;
}

ENTRY(void, shmem_ctx_destroy, shmem_ctx_t ctx)
{
    struct context_slot *slot = context_slot_find(ctx);
    if (slot)
        entry_result(destroy(__func__, slot));
    else if (ctx == SHMEM_CTX_DEFAULT || ctx == SHMEM_DEVICE_CTX_DEFAULT)
        entry_fail(status_fail(STATUS_INVALID, __func__, "SHMEM_%sCTX_DEFAULT cannot be destroyed",
                               ctx == SHMEM_CTX_DEFAULT ? "" : "DEVICE_"));
    else if (gpu_context_team(ctx))
        gpu_context_close(__func__, ctx);
    else if (ctx != SHMEM_CTX_INVALID)
        entry_fail(context_refusal(__func__, ctx));
}

ENTRY(int, shmem_ctx_get_team, shmem_ctx_t ctx, shmem_team_t *team)
{
    enum status status = runtime_check_open(__func__) ?: check_pointer(__func__, "team", team);
    if (status)
        return entry_fail(status);
    const struct context_slot *slot = context_slot_find(ctx);
    if (slot)
        *team = team_handle(slot->team);
    else
        *team = ctx == SHMEM_CTX_DEFAULT ? SHMEM_TEAM_WORLD : gpu_context_team(ctx);
    if (*team != SHMEM_TEAM_INVALID)
        return 0;
    return ctx == SHMEM_CTX_INVALID ? -1 : entry_fail(context_refusal(__func__, ctx));
}

// A session is a hint to batch, which the engine does on every busy link anyway.
ENTRY(void, shmem_ctx_session_start, shmem_ctx_t ctx, long options,
      const shmem_ctx_session_config_t *config, long config_mask)
{
    (void)options;
    struct context *context;
    if (ctx != SHMEM_CTX_INVALID && !entry_result(context_find(__func__, ctx, &context)) &&
        config_mask)
        entry_result(check_pointer(__func__, "config", config));
}

ENTRY(void, shmem_ctx_session_stop, shmem_ctx_t ctx)
{
    struct context *context;
    if (ctx != SHMEM_CTX_INVALID)
        entry_result(context_find(__func__, ctx, &context));
}

// A fence or a quiet.
ALWAYS_INLINE void order(const char *call, shmem_ctx_t ctx,
                         enum status (*how)(const char *call, struct context *context))
{
    struct context *context;
    if (ctx != SHMEM_CTX_INVALID)
        entry_result(context_find(call, ctx, &context) ?: how(call, context));
}

ENTRY(void, shmem_fence, void)
{
    order(__func__, SHMEM_CTX_DEFAULT, access_fence);
}

ENTRY(void, shmem_ctx_fence, shmem_ctx_t ctx)
{
    order(__func__, ctx, access_fence);
}

ENTRY(void, shmem_quiet, void)
{
    order(__func__, SHMEM_CTX_DEFAULT, access_quiet);
}

ENTRY(void, shmem_ctx_quiet, shmem_ctx_t ctx)
{
    order(__func__, ctx, access_quiet);
}

static enum status quiet_pes(const char *call, shmem_ctx_t ctx, const int *pes, size_t count)
{
    enum status status = runtime_check(call);
    if (status || ctx == SHMEM_CTX_INVALID || count == 0)
        return status;
    status = check_pointer(call, "target_pes", pes);
    for (size_t i = 0; !status && i < count; i++) {
        struct target target;
        status = target_find(call, ctx, pes[i], &target)
                     ?: access_quiet_pe(call, target.context, target.pe);
    }
    return status;
}

ENTRY_WITH_CTX(void, pe_quiet, (const int *target_pes, size_t npes),
               entry_result(quiet_pes(__func__, ctx, target_pes, npes)))
