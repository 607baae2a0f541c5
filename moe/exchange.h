// What the host code tells the kernels about one exchange, and the state that kernels keep between
// exchanges. Both the C files and kernels/ include it. Whatever changes from one exchange to the
// next lives in device memory, since a CUDA graph replays the same arguments.
//
// The terms of this library:
//     exchange      one dispatch, combine or count, which all members of the team make together
//     choice        one of the `topk` experts that a token goes to
//     expert slot   where an expert lives: member * max_local + its index on that member
//     record        a token as it travels (struct record_format)
//     message       what one member sends another: a struct arrival, then any records of decode
//     run           records or rows for one member that lie together, and so take one put
//     node          members that all map one another's GPU heaps; each is the others' node peer
//     workspace     the symmetric memory, of which each channel has a part
// kernels/prefill.cuh explains forwarders and boxes, and kernels/stripe.cuh stripes and chunks.
#pragma once

#include <ferry_moe.h>
#include <stdbool.h>

enum {
    MAX_STRIPES = 64, // independent pipelines of a prefill exchange
    STRIPE_DEPTH = 3, // chunks that one of them has in flight
    MAX_CHUNK = 16,   // tokens in a chunk: a flag has a bit for each
    STRIPE_FLAGS = 4, // kinds of flag that a chunk passes
    MAX_ROUTE_WARPS = 32,
    MAX_RUNS = 4,              // into which decode cuts what it packs for one member
    SHARED_TALLY_WORDS = 4096, // a larger tally (kernels/tally.cuh) lies in device memory
    MAX_REPORTS = 8            // that a channel's kernels can leave before the host reads one
};

// In place of an expert slot.
enum {
    SKIPPED_CHOICE = -1,
    LOST_CHOICE = -2 // its id or its batch's count was out of range, so its token combines as NaN
};

// One of a token's choices. A token travels with all of them as its header.
struct __attribute__((aligned(16))) entry {
    int32_t slot;   // the expert slot, or one of the above
    int32_t rank;   // how many of the sender's earlier choices went to that expert
    int32_t choice; // token * topk + k
    float weight;
};

// The head of a message (kernels/arrival.cuh). Except in a combine, a slot_choices follows for each
// of the receiver's expert slots.
struct __attribute__((aligned(16))) arrival {
    int32_t tokens;  // decode: sent to this member. Prefill: in the sender's batch
    int32_t choices; // decode: that those tokens make of this member's experts
    int32_t blocks;  // prefill: the sender's stripe_blocks
};

// The sender's choices of one expert slot.
struct __attribute__((aligned(8))) slot_choices {
    int32_t count;
    int32_t first_place; // decode: the first one's, as in `places` of struct routing
};

// Follows a partial sum in fp16, which is scaled down where it would otherwise overflow.
struct __attribute__((aligned(16))) partial_scale {
    float scale; // a power of two, by which to multiply the elements
    float peak;  // no finite element of the true sum is larger
};

// Sizes and offsets, the same on every member.
struct layout {
    int32_t mode;
    int32_t members;
    int32_t max_tokens;
    int32_t hidden;
    int32_t experts;
    int32_t topk;
    int32_t max_local; // experts on the fullest member
    int32_t row_type;
    int32_t partial_type;
    int32_t ids_are_slots; // whether each expert's slot is its own number
    int32_t outbox_rows;   // that a decode combine can stage
    uint32_t max_token_bytes;
    uint32_t arrival_bytes; // with its slot_choices
    uint32_t row_bytes;
    uint32_t partial_pitch; // a partial sum's bytes in a buffer, with its scale if it has one
    size_t message_bytes;   // the most
    size_t inbox_bytes;     // for a message from each member, or the rows of a decode combine
    size_t outbox_bytes;    // for what the network sends
    size_t buffer_bytes;

    // Offsets in a channel's part of the workspace, which starts with arrival flags [2][members].
    size_t start_flags;  // [members]: the epoch of its latest prefill kernel to have started
    size_t stripe_flags; // [MAX_STRIPES][STRIPE_DEPTH][STRIPE_FLAGS][members]
    size_t inboxes;      // [2][inbox, outbox]
    size_t buffers;      // the pool of prefill's stripes
    size_t channel_bytes;
};

// A tally (kernels/tally.cuh) has two words for each expert slot and each member, and a total.
#define TALLY_WORDS(layout) (2 * (layout)->members * ((layout)->max_local + 1) + 1)

// A member as this PE sees it. In prefill, each member's records lie in one box on every node: box
// 0 of the member itself on its own node, and a later box of a forwarder on each of the others.
struct member {
    uintptr_t shift; // a node peer's workspace as kernels here map it, less this PE's own
    int32_t pe;
    int32_t node;
    int32_t forwarder; // the member on this node that holds its box
    int32_t box;
};

// Where a member's records lie on a node.
struct box_address {
    int32_t forwarder;
    int32_t box;
};

// The team as this PE sees it.
struct team_view {
    int32_t me;
    int32_t local_experts;
    int32_t node;
    int32_t nodes;
    int32_t node_size;
    int32_t last_node_peer;
    int32_t box_count;     // on this PE
    int32_t width;         // the most members of this node that one token can choose
    int32_t most_boxes;    // on any member
    int32_t most_partials; // boxes times width, on any member
    const struct member *members;
    const struct box_address *own_boxes; // by node: this PE's box there
    const int32_t *node_peers;           // the members on this node
    const int32_t *box_owners;           // by box of this PE: the member whose records it holds
    const int32_t *expert_slots;         // by expert
    const char *nan_row; // `hidden` NaNs of any type: stands for a row that was lost
};

struct traffic {
    unsigned long long rows;
    unsigned long long bytes;
};

// How a prefill exchange is cut up. Chunk i of every member's batch belongs to stripe i % stripes.
struct schedule {
    int32_t chunk; // tokens in one
    int32_t chunks;
    int32_t stripes;
    uint64_t first_stamp; // the number of a stripe's first round, counted over all exchanges
};

struct channel_state {
    uint64_t epoch;  // of the latest exchange for which this PE has raised its arrival flags
    uint64_t ready;  // the latest epoch for which a decode grid's first block has done its part
    uint64_t vote;   // twice a decode exchange's epoch, plus 1 if its peers were in time
    uint64_t stamps; // prefill rounds so far
    struct schedule schedule;
    // These two count the blocks of a grid, and are 0 between kernels.
    uint64_t finished_blocks;
    unsigned started_blocks;
    int32_t next_stripe;
    unsigned reports;    // written so far
    uint32_t has_failed; // a wait has given up, as the job has failed
    struct traffic dispatched;
    struct traffic combined;
    unsigned long long staged_bytes; // of a decode combine's rows
};

// An error that a kernel has found. `explain` in status.c says what each result's values mean.
struct fault {
    int32_t result;
    int64_t values[3];
};

// In pinned host memory. A kernel fills an empty one, its result last, and the host empties it.
struct report {
    struct fault fault;
    int32_t operation;
    int32_t is_repeat; // of a routing's fault, which was printed when the routing was recorded
};

// A channel's memory, as kernels see it.
struct channel {
    char *space; // its part of the workspace
    struct channel_state *state;
    int32_t *histogram;     // [MAX_ROUTE_WARPS][experts], or as many tallies
    uint64_t *packed;       // [members][MAX_RUNS]: a run's items in the outbox; 0 between kernels
    struct report *reports; // [MAX_REPORTS], which are used in turn
    int32_t number;
};

// A row that a decode combine has to send back.
struct __attribute__((aligned(16))) pending_row {
    int32_t row; // or -1 if it was dropped
    int32_t member;
    int32_t place;    // in that member's inbox
    int32_t adjacent; // if this is an expert's first row from the member, how many it has; else 0
};

// What a decode dispatch has brought from the members below one.
struct __attribute__((aligned(8))) received {
    int32_t records;
    int32_t rows;
};

struct routing_state {
    uint64_t epoch; // of the dispatch, or 0 if none has delivered this routing
    int32_t tokens;
    int32_t pending;    // how many pending rows there are
    int32_t dropped;    // whether the dispatch had no room for some row here
    struct fault fault; // why there are lost choices, if there are
};

// A handle's device memory.
struct routing {
    struct routing_state *state;
    struct entry *entries; // [max_tokens][topk]
    int32_t *sent;         // by expert slot: this PE's choices of it
    int32_t *earlier;      // [members + 1][max_local]: a local expert's rows from lower members
    int32_t *start;        // [max_local]: its first row
    int32_t *kept;         // [max_local]: its rows that fit

    // Decode only. Rows come back in order of expert slot and rank, so each member's lie together.
    int32_t *places;             // by choice: where its row is in that order
    struct received *below;      // [members + 1]
    struct pending_row *pending; // up to [members][max_tokens][topk], in order of member and place
};

enum operation {
    COUNT = 1,
    DISPATCH,
    COMBINE
};

// For messages, both the host's and kernels'.
#define CALL_NAME(operation)                                                                       \
    ((operation) == COUNT      ? "ferry_moe_count"                                                 \
     : (operation) == DISPATCH ? "ferry_moe_dispatch"                                              \
                               : "ferry_moe_combine")

// A token as it travels: payload, scales and header, each aligned to 16 bytes.
struct record_format {
    uint32_t payload_bytes;
    uint32_t scale_bytes;
    uint32_t scales_at;
    uint32_t header_at;
    uint32_t bytes;
};

// The argument of every kernel. The caller's arguments have had their defaults filled in.
struct exchange {
    struct layout layout;
    struct team_view team;
    struct channel channel;
    struct routing routing;
    int32_t operation;
    int32_t stripe_blocks;
    int32_t waiting_blocks; // of a grid, that stay for a late peer (kernels/crew.cuh)
    int32_t runs;           // the most for one member, up to MAX_RUNS
    int32_t own_rows_stay; // whether a decode combine sums this PE's rows where the caller has them
    uint32_t timeout_ms;   // of the calling thread, or 0
    struct record_format record;
    ferry_moe_dispatch_args_t dispatch;
    ferry_moe_combine_args_t combine;
};
