// How host threads wait: they poll the engine for a while, and then sleep on the PE's doorbell.
// Every layer above waits through this, so that operations progress meanwhile and hang reports know
// of the wait. The caller holds no shard's lock, and is neither a proxy nor a task.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/status.h"
#include "base/wait_limits.h"
#include "proxy/doorbell.h"

struct wait {
    const char *call; // the program's call, for reports, or NULL
    enum wake_reason reason;
    // Called again and again, with no lock held. It may post with engine_try_*, but must not wait.
    bool (*is_over)(void *argument);
    // Says what is awaited, for the report of a long wait: "PE 3 to reach the barrier".
    void (*describe)(void *argument, char *text, size_t size);
    void *argument;
    // The program can make the call again, so giving up on it leaves nothing half done.
    bool can_resume;
    // Optional, for a wait that may take long although all is well. While the result keeps
    // changing, the wait neither times out nor counts as a hang. Called like `is_over`.
    uint64_t (*progress)(void *argument);
};

// Returns STATUS_OK once `is_over` has returned true. Otherwise the job has failed, or the thread
// has reached its limits, which makes the job fail unless the wait `can_resume`. Once the
// job has failed, the engine has halted (engine_halt) before this returns an error.
enum status wait_until_over(const struct wait *wait);
// The same for words that kernels or a NIC may store to. They signal no doorbell, so this sleeps
// more briefly.
enum status wait_for_stores(const struct wait *wait);
// The same for a wait on this PE's own operations. If it has no `progress`, the completion of any
// operation counts as that.
enum status wait_for_transfers(const struct wait *wait);

// Its `progress`: a sum that stays the same only while no operation completes. Tasks may ask too.
uint64_t wait_count_completions(void *unused);

// For `describe`: the wait cannot end unless this PE calls the library again.
void wait_depends_on(int pe);
// The same, except that a send which that PE has queued on a stream could end it too.
void wait_depends_on_sender(int pe);

// Names a collective in progress. Its members are the PEs start + i * stride. Each counts the
// collectives that it has entered, at `offset` of the control segment, and this is number
// `entered`.
struct collective_id {
    int32_t start, stride, size;
    uint32_t offset;
    uint64_t entered;
};

// For `describe`: the wait is in this collective. The PE that prints the report then finds out
// which members have not entered it.
void wait_is_in_collective(struct collective_id collective);

// Counts work that goes on with no further call, such as a collective in the background: +1 when it
// is queued, -1 when it ends. Meanwhile no peer's wait counts as abandoned by this PE.
void wait_count_background_work(int change);

// One turn of the engine, for calls that poll without waiting.
void wait_poll_once(void);
