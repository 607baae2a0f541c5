/* What the library tells kernels, and what kernels report back. Not part of the API. Host threads
 * write the state (src/gpu/kernels), and the kernel calls in device/ read it.
 *
 * Each .cu file that includes shmemg.h is a module, and holds a copy of the state in constant
 * memory. Every pointer below is as a kernel sees it. Kernels never write the state or its tables.
 * What they do write is stored separately, so the host may rewrite any table while they run. */
#ifndef FERRY_DEVICE_STATE_H
#define FERRY_DEVICE_STATE_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Changes when a file that was built with earlier headers would misread this one or ring.h. */
#define FERRY_DEVICE_LAYOUT 3u

enum ferry_segment_flag {
    FERRY_SEGMENT_SYMMETRIC = 1,      /* can be the remote side; `id` and `mapped` are then set */
    FERRY_SEGMENT_DIRECT_ATOMICS = 2, /* atomics on a mapped PE are the kernel's own instructions */
    FERRY_SEGMENT_PROXY_READS = 4,    /* can be the source of FERRY_OP_PUT */
    FERRY_SEGMENT_PROXY_WRITES = 8,   /* can be the destination of FERRY_OP_GET */
    FERRY_SEGMENT_NIC_ATOMICS = 16    /* a NIC has no swap, so a put sets a signal */
};

/* The GPU heap, or a buffer that the program has registered. */
struct ferry_device_segment {
    char *start;     /* of what the program may address */
    uint64_t extent; /* in bytes from `start`. Written last; 0 marks an unused entry */
    char *base;      /* offsets count from here. The library's blocks lie between it and `start` */
    /* By PE: where kernels see that PE's copy, or NULL. In device memory. A registered buffer maps
     * only PEs that the heap maps too, which Ring::record_if_mapped relies on. */
    char *const *mapped;
    uint32_t id; /* its number in commands */
    uint32_t flags;
};

/* A PE whose heap kernels map. The state lists these, which spares a call the load of `mapped`. */
struct ferry_device_peer {
    uint64_t distance; /* from an address in this PE's heap to the same in that PE's, modulo 2^64 */
    uint32_t pe;       /* UINT32_MAX in an unused entry */
} __attribute__((aligned(16)));

/* A PE's entry is its number modulo this. It is a prime, so that PEs at a stride get one each, as
 * when a launcher deals them to nodes in turn. */
#define FERRY_DEVICE_PEERS 17

/* What a ring's producers share, in zeroed device memory. Each is a position. */
struct ferry_ring_counters {
    uint64_t reserved;  /* the end of the latest reservation */
    uint64_t freed;     /* caches `freed` of the ferry_ring_status, and may lag */
    uint64_t complete;  /* the same for `complete` */
    uint64_t fenced;    /* the end of the latest FERRY_OP_FENCE */
    uint64_t to_mapped; /* the end of the latest command for a mapped PE */
    uint64_t read_back; /* from here on, commands may need a FERRY_OP_READ_BACK */
    uint64_t unused[10];
};

/* Kernels read this many rings' counters together, and so up to three past a context's last. */
#define FERRY_COUNTERS_AT_ONCE 4

/* What one member tells another at the start of a collective whose block sizes differ by PE: the
 * place and size of a block, in bytes. See send_block_info. */
struct ferry_block_info {
    uint64_t offset;
    uint64_t size;
};

/* The index of a team in `teams`. For a predefined team it is the handle less one. Other handles
 * hold it in bits 1 to 15, below a serial number. */
#define FERRY_PREDEFINED_TEAMS 5
#define FERRY_TEAM_SERIAL_SHIFT 16
/* The teams with an index below this exist for as long as the state does. */
#define FERRY_LASTING_TEAMS 4

/* A member's part in a team's barriers, which device/barrier.cuh describes. */
enum ferry_barrier_role {
    FERRY_BARRIER_EQUAL,
    FERRY_BARRIER_ALONE, /* the only member, which maps itself */
    FERRY_BARRIER_LEADS,
    FERRY_BARRIER_FOLLOWS
};

/* A member's plan for them is one word, as registers are scarce. From the lowest bits it has its
 * role, a flag, the team's index in 13 bits, and how many peers the member has. */
#define FERRY_BARRIER_ROLE_MASK 3u
#define FERRY_BARRIER_WHOLE_JOB 4u /* every PE is a member */
#define FERRY_BARRIER_TEAM_SHIFT 3
#define FERRY_BARRIER_PEERS_SHIFT 16

/* A member that this one signals, and waits for, in each barrier. */
struct ferry_barrier_peer {
    uint32_t *flag; /* this member's, in that one's heap */
    int32_t pe;     /* in the job's numbering */
};

/* Set in a team's `begun` once the job has failed and a barrier of the team has given up. */
#define FERRY_BARRIER_FAILED ((uint64_t)1 << 63)

/* By team, so that a barrier finds its entries without a load. */
struct ferry_barrier_tables {
    uint64_t *begun; /* its barriers so far, in device memory */
    /* In these two it has a row, with an entry for each peer. */
    const struct ferry_barrier_peer *peers;
    const uint32_t *flags; /* in the heap: the number of the peer's latest barrier */
    uint32_t row_length;
    uint32_t lasting_plans[FERRY_LASTING_TEAMS];
};

struct ferry_device_team {
    void *handle; /* NULL in an unused entry */
    int32_t size;
    int32_t my_pe;
    /* By member: its number in the job. Then come the members in the rising order of those. */
    const int32_t *pes;
    struct ferry_block_info *block_info; /* in the heap, by member: what that one has put there */
    uint32_t barrier;                    /* this member's plan */
};

/* A created context's handle is odd. Half of it, modulo this, is its index in `contexts`. */
#define FERRY_DEVICE_CONTEXTS 1024

struct ferry_device_context {
    void *handle; /* NULL in an unused entry */
    char *rings;  /* pinned: `ring_count` of them, each of ferry_ring_bytes() */
    struct ferry_ring_counters *counters; /* one for each ring */
    struct ferry_device_team team;
};

/* Why a kernel writes a report. The comments list what each cause leaves in `values`. */
enum ferry_device_cause {
    FERRY_DEVICE_NOT_STARTED,      /* nothing; only through ferry_module_fail */
    FERRY_DEVICE_BAD_PE,           /* the PE (signed), the number of PEs */
    FERRY_DEVICE_NOT_SYMMETRIC,    /* the address, the bytes; it may start inside a segment */
    FERRY_DEVICE_MISALIGNED,       /* the address, the alignment that it needs */
    FERRY_DEVICE_BAD_COMPARISON,   /* the operator (signed) */
    FERRY_DEVICE_BAD_SIGNAL_OP,    /* the operator (signed) */
    FERRY_DEVICE_BAD_CONTEXT,      /* the handle */
    FERRY_DEVICE_BAD_TEAM,         /* the handle */
    FERRY_DEVICE_NULL_BUFFER,      /* the bytes */
    FERRY_DEVICE_OVERLAP,          /* the destination, the source */
    FERRY_DEVICE_UNEXPECTED,       /* the bytes to send, those that the receiver expects */
    FERRY_DEVICE_EXIT,             /* no error, but shmemg_global_exit: its status (signed) */
    FERRY_DEVICE_STALLED_WAIT,     /* the address, its value, the value wanted, SHMEM_CMP_* */
    FERRY_DEVICE_STALLED_MESSAGE,  /* 1 for a send, the PE (signed), the tag (signed) */
    FERRY_DEVICE_STALLED_BARRIER,  /* its number from 1; the PE, or the complement of the team's
                                      index for the proxy (32 bits) */
    FERRY_DEVICE_STALLED_EXCHANGE, /* the PE that an MoE kernel waits for, the channel */
    FERRY_DEVICE_DISAGREES /* the PE whose collective differs, the bytes that this one has for it */
};

/* An error or a long wait in a kernel. src/gpu/kernels/reports.c turns it into a message. */
struct ferry_device_report {
    uint32_t ready; /* set to 1 with a release, after the rest */
    uint32_t cause;
    uint64_t values[4];
    uint32_t block[3];
    uint32_t thread[3];
    char call[64];
};

/* Zeroed pinned memory that the host watches. */
struct ferry_device_mailbox {
    /* Written once. Its thread then waits for `failure`, unless the host ends the process. */
    struct ferry_device_report error;
    /* A wait that has lasted `stall_threshold_ns`, and how long it has lasted so far. When the wait
     * ends, its thread zeroes `stalled_ns` and its claim. The host warns, or ends the job. */
    struct ferry_device_report stall;
    uint64_t stalled_ns;
    /* The timeout that a wait for another PE, or one on a ring, has outlasted. The host takes it
     * out, and the wait stores it again for as long as it lasts. */
    uint32_t expired_ms, ring_expired_ms;
    /* From the host: the job's shmemx_error, once the engine has halted and the other PEs know of
     * it. It ends the kernels' waits. */
    uint32_t failure;
};

/* Locks for the mailbox, in zeroed device memory. The thread that swaps a 1 into one may write the
 * report of the same name. */
struct ferry_device_claims {
    uint32_t error;
    uint32_t stall;
    /* These two are no locks. */
    uint32_t failure;        /* not 0 soon after the mailbox's is. The host writes it too */
    uint32_t teams_poisoned; /* 1 once a mistake has set FERRY_BARRIER_FAILED for every team */
};

/* A NIC's writes to GPU memory may not yet be visible to a running kernel that has seen their
 * signal. This says for whose reads of that data this PE's kernels wait for a FERRY_OP_FLUSH.
 * The ordinary calls flush for either kind; only MoE tells them apart. */
enum ferry_flush_need {
    FERRY_FLUSH_FOR_NONE,
    FERRY_FLUSH_FOR_ALL,
    FERRY_FLUSH_FOR_PEERS /* only for other GPUs, which map this one's heap */
};

#define FERRY_MAX_STAGING_PIECES 16
/* The bytes between two pieces, so that each can start with any alignment. */
#define FERRY_STAGING_SLACK 256

/* In zeroed device memory. Turn t is for piece t % pieces. */
struct ferry_staging_turns {
    uint64_t taken;
    uint64_t returned[FERRY_MAX_STAGING_PIECES]; /* one more than the piece's last finished turn */
};

/* Memory that the proxy reads and writes in place, for reductions (device/staging.cuh). */
struct ferry_staging_pool {
    char *base;
    struct ferry_staging_turns *turns;
    uint32_t pieces; /* a power of two, or 0 in a job of one PE */
    uint32_t piece_bytes;
};

/* The original is in device memory. Only `heap.extent`, `registered_count` and `counters_in_use`
 * ever change, so kernels read those from the original, and all the rest from their module's copy.
 * The host raises `heap.extent` in the copies too. A running kernel may not see that, so it takes
 * its copy's as a lower bound, and asks the original about what lies beyond. */
struct ferry_device_state {
    struct ferry_device_segment heap;
    struct ferry_device_context default_context; /* its team is the whole job */
    uint32_t ring_count;
    uint32_t log2_slots;
    uint32_t ring_slots; /* these two follow from `log2_slots`, and spare kernels the arithmetic */
    uint32_t ring_bytes;
    uint32_t needs_flush; /* a ferry_flush_need */
    /* 1 if the heap needs no command, on any PE. Whoever has one for a registered buffer then waits
     * until it is complete, so that no quiet or fence has to look at the rings. */
    uint32_t all_direct;

    uint32_t has_unlisted_peers; /* 1 if a mapped PE found its entry taken */
    struct ferry_device_peer peers[FERRY_DEVICE_PEERS];

    /* The tables are in device memory, and never move. Counts are of entries, unused included. */
    uint32_t registered_count;
    uint32_t counters_in_use; /* every context's follow the default context's, in one array */
    uint32_t team_count;
    const struct ferry_device_segment *registered; /* may overlap; the first that fits is taken */
    const struct ferry_device_context *contexts;   /* FERRY_DEVICE_CONTEXTS; 0 is the default */
    const struct ferry_device_team *teams;

    struct ferry_barrier_tables barriers;
    /* By team: each FERRY_OP_SYNC that kernels have begun, in zeroed device memory, and those that
     * the proxy has finished, in pinned memory. */
    uint64_t *syncs_begun;
    const uint64_t *syncs_finished;
    /* How many of all rings' commands the latest one's flush has covered, in zeroed device memory.
     * NULL if no GPU of the job needs a flush. */
    uint64_t *commands_flushed;

    struct ferry_staging_pool staging;
    struct ferry_device_claims *claims;
    struct ferry_device_mailbox *mailbox;
    uint64_t stall_threshold_ns;
    const struct ferry_device_state *original; /* NULL in a copy that has not been uploaded */
};

/* A .cu file's registration, in its static data (device/module.cuh). */
struct ferry_module {
    uint32_t layout; /* FERRY_DEVICE_LAYOUT; comes first in every layout */
    /* Gives the file the state on the calling thread's current device, or with NULL takes it away
     * at finalize. Returns 0, or the CUDA runtime's error. */
    int (*upload)(const struct ferry_device_state *state);
    /* The executor's table of driver functions, or NULL in a file that nvcc built. */
    const void *driver;
    struct ferry_module *next; /* for the library's list of modules */
    /* In device memory: the file's copy, once `upload` has made one. Otherwise NULL. */
    struct ferry_device_state *copy;
};

/* The file's static constructor calls this, perhaps before main or long after init. */
void ferry_module_register(struct ferry_module *module);
/* Its destructor calls this, at dlclose or exit. It must not upload: CUDA may be gone. */
void ferry_module_unregister(struct ferry_module *module);

/* Ends the job for a kernel on the executor whose file has no state, and so no mailbox. The
 * library knows why: it is before init, before the GPU heap started, or after finalize. It
 * returns only if there is a job that can fail instead. */
void ferry_module_fail(const struct ferry_device_report *report);

/* Defined by the executor, for `driver`. */
const void *ferry_cpu_driver(void);

#ifdef __cplusplus
}
#endif

#endif
