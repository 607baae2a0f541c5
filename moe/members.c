// Finds out which members share a node, and picks each member's forwarder on every other node.
// ferry_moe_create runs this, on the program's thread.
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "api/private.h"
#include "backend.h"
#include "error.h"
#include "moe.h"

void members_sync(const struct ferry_moe *moe)
{
    ferry_private_team_sync(entered_call(), moe->team);
}

// Collective: gives all members each one's word. The host's collectives need symmetric host memory,
// which a team cannot allocate, so this borrows the start of the workspace.
static int gather(struct ferry_moe *moe, uint64_t mine, uint64_t *all)
{
    int members = moe->shape.layout.members;
    uint64_t *words = (uint64_t *)moe->workspace;
    members_sync(moe);
    for (int member = 0; member < members; member++)
        shmem_putmem(&words[moe->view.me], &mine, sizeof(mine), moe->members[member].pe);
    shmem_quiet();
    members_sync(moe);
    return job_result() ?: cuda_result(backend_copy(all, words, members * sizeof(*all)));
}

int members_agree(struct ferry_moe *moe, int result)
{
    int copied = gather(moe, (uint64_t)result, moe->words);
    if (result || copied)
        return result ? result : copied;
    for (int member = 0; member < moe->shape.layout.members; member++)
        if (moe->words[member])
            return fail((int)moe->words[member], "it failed on PE %d", moe->members[member].pe);
    return FERRY_MOE_SUCCESS;
}

static int compare_shapes(struct ferry_moe *moe)
{
    uint64_t digest = shape_digest(&moe->shape);
    int result = gather(moe, digest, moe->words);
    for (int member = 0; !result && member < moe->shape.layout.members; member++)
        if (moe->words[member] != digest)
            result = fail(FERRY_MOE_MISMATCH, "PE %d has another shape or placement",
                          moe->members[member].pe);
    return result;
}

// Sets each `shift`. Until find_nodes, each `node` says whether this PE maps the member.
static int find_mappings(struct ferry_moe *moe)
{
    int members = moe->shape.layout.members;
    size_t bytes = members * sizeof(*moe->words);
    for (int member = 0; member < members; member++)
        moe->words[member] = (uint64_t)moe->members[member].pe;
    int error = backend_copy(moe->workspace, moe->words, bytes);
    error = error ? error : backend_find_peers((uint64_t *)moe->workspace, members);
    error = error ? error : backend_copy(moe->words, moe->workspace, bytes);
    for (int member = 0; !error && member < members; member++) {
        moe->members[member].shift = moe->words[member] - (uintptr_t)moe->workspace;
        moe->members[member].node = moe->words[member] != 0;
    }
    return cuda_result(error);
}

// Members whose lowest mapped member is the same make a node, provided that all of them map one
// another. If anywhere they do not, every member is a node by itself.
static int find_nodes(struct ferry_moe *moe)
{
    int members = moe->shape.layout.members, leader = 0;
    assert(moe->members[moe->view.me].node); // a PE maps itself
    while (!moe->members[leader].node)
        leader++;
    int result = gather(moe, (uint64_t)leader, moe->words);
    bool whole = true;
    for (int member = 0; member < members; member++) {
        whole &= moe->words[member] != (uint64_t)leader || moe->members[member].node;
        moe->members[member].node = (int32_t)moe->words[member];
    }
    int second = gather(moe, whole, moe->words);
    if (result || second)
        return result ? result : second;
    for (int member = 0; member < members; member++)
        whole &= moe->words[member] &&
                 moe->members[moe->members[member].node].node == moe->members[member].node;
    for (int member = 0; member < members; member++) {
        int first = whole ? moe->members[member].node : member;
        moe->members[member].node = first == member ? moe->view.nodes++ : moe->members[first].node;
    }
    moe->view.node = moe->members[moe->view.me].node;
    return FERRY_MOE_SUCCESS;
}

int members_discover(struct ferry_moe *moe)
{
    int result = compare_shapes(moe);
    result = members_agree(moe, result ? result : find_mappings(moe));
    return result ? result : find_nodes(moe);
}

// The members in order of node, and where each node starts among them.
struct by_node {
    int32_t *order;
    int32_t *starts;
    int32_t *places; // by member: its index in `order`
};

static void sort_by_node(const struct ferry_moe *moe, struct by_node sorted)
{
    int members = moe->shape.layout.members, placed = 0;
    for (int node = 0; node < moe->view.nodes; node++) {
        sorted.starts[node] = placed;
        for (int member = 0; member < members; member++)
            if (moe->members[member].node == node) {
                sorted.places[member] = placed;
                sorted.order[placed++] = member;
            }
    }
    assert(placed == members);
    sorted.starts[moe->view.nodes] = placed;
}

// The members of other nodes are assigned to a node's members round robin. Where nodes are alike,
// that pairs PEs of the same rank within their nodes, which share a rail of the network.
static struct box_address box_on_node(struct by_node sorted, int member, int node)
{
    int start = sorted.starts[node], size = sorted.starts[node + 1] - start;
    assert(size > 0);
    int place = sorted.places[member];
    if (place >= start && place < start + size)
        return (struct box_address){member, 0};
    int turn = place < start ? place : place - size;
    return (struct box_address){sorted.order[start + turn % size], 1 + turn / size};
}

static void assign_forwarders(struct ferry_moe *moe, struct by_node sorted,
                              struct box_address *own_boxes, int32_t *box_owners)
{
    const struct layout *layout = &moe->shape.layout;
    struct team_view *view = &moe->view;
    for (int member = 0; member < layout->members; member++) {
        struct box_address here = box_on_node(sorted, member, view->node);
        moe->members[member].forwarder = here.forwarder;
        moe->members[member].box = here.box;
        if (here.forwarder == view->me) {
            box_owners[here.box] = member;
            view->box_count++;
        }
    }
    for (int node = 0; node < view->nodes; node++) {
        int size = sorted.starts[node + 1] - sorted.starts[node];
        int boxes = (layout->members + size - 1) / size;
        own_boxes[node] = box_on_node(sorted, view->me, node);
        view->most_boxes = MAX(view->most_boxes, boxes);
        view->most_partials = MAX(view->most_partials, boxes * MIN(size, layout->topk));
    }
    view->node_size = sorted.starts[view->node + 1] - sorted.starts[view->node];
    view->last_node_peer = sorted.order[sorted.starts[view->node + 1] - 1];
    view->width = MIN(view->node_size, layout->topk);
}

int members_upload(struct ferry_moe *moe)
{
    const struct layout *layout = &moe->shape.layout;
    struct team_view *view = &moe->view;
    size_t count = layout->members, list = (count + 1) * sizeof(int32_t), bytes = 0;
    size_t members = carve(&bytes, count * sizeof(struct member));
    size_t own_boxes = carve(&bytes, count * sizeof(struct box_address));
    size_t expert_slots = carve(&bytes, layout->experts * sizeof(int32_t));
    size_t box_owners = carve(&bytes, list), order = carve(&bytes, list);
    size_t starts = carve(&bytes, list), places = carve(&bytes, list);
    size_t nan_bytes = layout->hidden * sizeof(float), nan_row = carve(&bytes, nan_bytes);
    char *image = calloc(1, bytes);
    if (!image)
        return fail(FERRY_MOE_NO_MEMORY, "out of host memory");
    struct by_node sorted = {(int32_t *)(image + order), (int32_t *)(image + starts),
                             (int32_t *)(image + places)};
    sort_by_node(moe, sorted);
    assign_forwarders(moe, sorted, (struct box_address *)(image + own_boxes),
                      (int32_t *)(image + box_owners));
    memcpy(image + members, moe->members, count * sizeof(struct member));
    memcpy(image + expert_slots, moe->shape.expert_slots, layout->experts * sizeof(int32_t));
    memset(image + nan_row, 0xff, nan_bytes);

    int error = backend_allocate(&moe->tables, bytes);
    if (!error) {
        const char *tables = moe->tables;
        view->members = (const struct member *)(tables + members);
        view->own_boxes = (const struct box_address *)(tables + own_boxes);
        view->expert_slots = (const int32_t *)(tables + expert_slots);
        view->nan_row = tables + nan_row;
        view->box_owners = (const int32_t *)(tables + box_owners);
        view->node_peers = (const int32_t *)(tables + order) + sorted.starts[view->node];
        error = backend_copy(moe->tables, image, bytes);
    }
    free(image);
    return cuda_result(error);
}
