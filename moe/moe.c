// Creating and destroying a ferry_moe_t and its handles, and the queries. All run on the program's
// threads.
#include "moe.h"

#include <ferry/proxy.h>
#include <shmemg.h>
#include <stdlib.h>
#include <sys/param.h>

#include "api/private.h"
#include "backend.h"
#include "error.h"

static void free_handle(struct ferry_moe_handle *handle)
{
    backend_free(handle->routing.state);
    free(handle);
}

static void free_moe(struct ferry_moe *moe)
{
    for (struct ferry_moe_handle *handle; (handle = moe->handles);) {
        moe->handles = handle->next;
        free_handle(handle);
    }
    for (int i = 0; moe->channels && i < moe->shape.channels; i++)
        backend_free(moe->channels[i].channel.state);
    backend_free(moe->tables);
    backend_free_pinned(moe->reports);
    if (moe->owns_workspace)
        shmemg_free(moe->workspace);
    pthread_mutex_destroy(&moe->lock);
    free(moe->channels);
    free(moe->words);
    free(moe->members);
    free(moe->shape.expert_slots);
    free(moe);
}

static int take_workspace(struct ferry_moe *moe, void *workspace, size_t bytes)
{
    size_t needed = moe->shape.workspace_bytes;
    if (workspace && bytes < needed)
        return fail(FERRY_MOE_INVALID, "the workspace has %zu bytes, and needs %zu", bytes, needed);
    if ((uintptr_t)workspace % 16)
        return fail(FERRY_MOE_INVALID, "the workspace is not aligned to 16 bytes");
    if (!workspace && moe->shape.layout.members != shmem_n_pes())
        return fail(FERRY_MOE_INVALID,
                    "only the whole job can allocate symmetric memory, so this team needs a "
                    "workspace of %zu bytes from shmemg_malloc",
                    needed);
    // If a member's call was refused, the others wait here, where a hang report names this call.
    members_sync(moe);
    moe->owns_workspace = !workspace;
    moe->workspace = workspace ? workspace : shmemg_malloc(needed);
    if (!moe->workspace)
        return job_result()
                   ?: fail(FERRY_MOE_NO_MEMORY, "the GPU heap has no room for %zu bytes", needed);
    return FERRY_MOE_SUCCESS;
}

static int list_members(struct ferry_moe *moe)
{
    int members = moe->shape.layout.members;
    moe->members = calloc(members, sizeof(*moe->members));
    moe->words = calloc(members, sizeof(*moe->words));
    moe->channels = calloc(moe->shape.channels, sizeof(*moe->channels));
    if (!moe->members || !moe->words || !moe->channels)
        return fail(FERRY_MOE_NO_MEMORY, "out of host memory");
    for (int member = 0; member < members; member++)
        moe->members[member].pe = shmem_team_translate_pe(moe->team, member, SHMEM_TEAM_WORLD);
    moe->view.me = shmem_team_my_pe(moe->team);
    moe->view.local_experts = ferry_moe_local_experts(moe, NULL);
    return FERRY_MOE_SUCCESS;
}

static int open_channels(struct ferry_moe *moe)
{
    const struct layout *layout = &moe->shape.layout;
    size_t bytes = 0;
    carve(&bytes, sizeof(struct channel_state));
    size_t packed = carve(&bytes, layout->members * sizeof(uint64_t) * MAX_RUNS);
    size_t words = MAX((size_t)layout->experts, spilled_tally_words(layout));
    size_t histogram = carve(&bytes, words * sizeof(int32_t) * MAX_ROUTE_WARPS);
    struct report *reports = NULL;
    int error = backend_allocate_pinned((void **)&moe->reports, (void **)&reports,
                                        sizeof(*reports) * MAX_REPORTS * moe->shape.channels);
    for (int i = 0; i < moe->shape.channels && !error; i++) {
        struct channel *channel = &moe->channels[i].channel;
        if ((error = backend_allocate((void **)&channel->state, bytes)))
            break;
        channel->space = moe->workspace + i * layout->channel_bytes;
        channel->packed = (uint64_t *)((char *)channel->state + packed);
        channel->histogram = (int32_t *)((char *)channel->state + histogram);
        channel->reports = reports + (size_t)i * MAX_REPORTS;
        channel->number = i;
    }
    return cuda_result(error);
}

static int clear_flags(struct ferry_moe *moe)
{
    int error = 0;
    for (int i = 0; i < moe->shape.channels && !error; i++)
        error = backend_zero(moe->channels[i].channel.space, moe->shape.layout.inboxes);
    members_sync(moe);
    return job_result() ?: cuda_result(error);
}

// The collective part. Every member takes the same steps.
static int set_up(struct ferry_moe *moe)
{
    int result = members_discover(moe);
    if (result)
        return result;
    result = cuda_result(backend_start(&moe->multiprocessors));
    moe->multiprocessors = MAX(1, moe->multiprocessors / ferry_gpu_sharers());
    result = result ? result : members_upload(moe);
    result = members_agree(moe, result ? result : open_channels(moe));
    return result ? result : clear_flags(moe);
}

int ferry_moe_create(shmem_team_t team, const ferry_moe_shape_t *shape, void *workspace,
                     size_t bytes, ferry_moe_t *moe)
{
    enter_call(__func__);
    if (!moe)
        return fail(FERRY_MOE_INVALID, "the pointer for the result is NULL");
    *moe = NULL;
    if (job_result())
        return FERRY_MOE_JOB_FAILED;
    int members = shmem_team_n_pes(team);
    if (members < 1)
        return fail(FERRY_MOE_INVALID, "this PE is not a member of the team");
    struct ferry_moe *made = calloc(1, sizeof(*made));
    if (!made)
        return fail(FERRY_MOE_NO_MEMORY, "out of host memory");
    pthread_mutex_init(&made->lock, NULL);
    made->team = team;
    int result = shape_read(shape, members, &made->shape);
    result = result ? result : list_members(made);
    result = result ? result : take_workspace(made, workspace, bytes);
    result = result ? result : set_up(made);
    if (result) {
        free_moe(made);
        return result;
    }
    status_start(made);
    *moe = made;
    return FERRY_MOE_SUCCESS;
}

static int await_kernels(void)
{
    ferry_private_await_kernels(entered_call());
    return backend_wait();
}

int ferry_moe_destroy(ferry_moe_t moe)
{
    enter_call(__func__);
    if (!moe)
        return FERRY_MOE_SUCCESS;
    int error = await_kernels();
    for (int i = 0; i < moe->shape.channels; i++) {
        int finished = ferry_private_order_finish(order_of(&moe->channels[i]));
        error = error ? error : finished;
    }
    int result = cuda_result(error ? error : backend_complete_puts());
    // Now no member reads or writes this PE's workspace.
    members_sync(moe);
    status_stop(moe);
    int status = status_take(moe);
    free_moe(moe);
    return result ? result : status;
}

int ferry_moe_local_experts(ferry_moe_t moe, int32_t *ids)
{
    int count = 0;
    for (int expert = 0; moe && expert < moe->shape.layout.experts; expert++) {
        if (moe->shape.expert_slots[expert] / moe->shape.layout.max_local != moe->view.me)
            continue;
        if (ids)
            ids[count] = expert;
        count++;
    }
    return count;
}

int ferry_moe_node(ferry_moe_t moe, int member)
{
    bool known = moe && member >= 0 && member < moe->shape.layout.members;
    return known ? moe->members[member].node : -1;
}

static int allocate_routing(const struct layout *layout, struct routing *routing)
{
    size_t choices = (size_t)layout->max_tokens * layout->topk, bytes = 0;
    size_t by_local = layout->max_local * sizeof(int32_t), by_slot = layout->members * by_local;
    size_t returning = layout->mode == FERRY_MOE_DECODE ? choices : 0;
    carve(&bytes, sizeof(struct routing_state));
    size_t entries = carve(&bytes, choices * sizeof(struct entry));
    size_t sent = carve(&bytes, by_slot), earlier = carve(&bytes, by_slot + by_local);
    size_t start = carve(&bytes, by_local), kept = carve(&bytes, by_local);
    size_t places = carve(&bytes, returning * sizeof(int32_t));
    size_t below = carve(&bytes, (layout->members + 1) * sizeof(struct received));
    size_t pending = carve(&bytes, layout->members * returning * sizeof(struct pending_row));
    int error = backend_allocate((void **)&routing->state, bytes);
    if (error)
        return cuda_result(error);
    char *memory = (char *)routing->state;
    routing->entries = (struct entry *)(memory + entries);
    routing->sent = (int32_t *)(memory + sent);
    routing->earlier = (int32_t *)(memory + earlier);
    routing->start = (int32_t *)(memory + start);
    routing->kept = (int32_t *)(memory + kept);
    routing->places = (int32_t *)(memory + places);
    routing->below = (struct received *)(memory + below);
    routing->pending = (struct pending_row *)(memory + pending);
    return FERRY_MOE_SUCCESS;
}

int ferry_moe_handle_create(ferry_moe_t moe, int channel, ferry_moe_handle_t *handle)
{
    enter_call(__func__);
    if (!moe || !handle)
        return fail(FERRY_MOE_INVALID, "an argument is NULL");
    *handle = NULL;
    if (channel < 0 || channel >= moe->shape.channels)
        return fail(FERRY_MOE_INVALID, "channel %d is out of range (0..%d)", channel,
                    moe->shape.channels - 1);
    struct ferry_moe_handle *made = calloc(1, sizeof(*made));
    if (!made)
        return fail(FERRY_MOE_NO_MEMORY, "out of host memory");
    int result = allocate_routing(&moe->shape.layout, &made->routing);
    if (result) {
        free_handle(made);
        return result;
    }
    made->moe = moe;
    made->channel = channel;
    pthread_mutex_lock(&moe->lock);
    made->next = moe->handles;
    *handle = moe->handles = made;
    pthread_mutex_unlock(&moe->lock);
    return FERRY_MOE_SUCCESS;
}

int ferry_moe_handle_destroy(ferry_moe_handle_t handle)
{
    enter_call(__func__);
    if (!handle)
        return FERRY_MOE_SUCCESS;
    struct ferry_moe *moe = handle->moe;
    if (handle->awaits_receive && !job_result())
        return fail(FERRY_MOE_INVALID, "the handle's send still needs its ferry_moe_receive");
    // Queued kernels may still use the routing, and CUDA does not promise that a free waits.
    int result = cuda_result(await_kernels());
    pthread_mutex_lock(&moe->lock);
    struct ferry_moe_handle **link = &moe->handles;
    while (*link != handle)
        link = &(*link)->next;
    *link = handle->next;
    pthread_mutex_unlock(&moe->lock);
    free_handle(handle);
    return result;
}
