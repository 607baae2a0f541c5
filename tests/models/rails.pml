/* Order on a verbs link with two rails and two lanes to the first (src/net/rdma/transfer.c and
 * src/net/verbs/burst.h), where the engine holds operations back (src/proxy/path.c). The sender
 * mixes writes on any lane with active messages (AM), which also stand for atomics, and puts fences
 * between them.
 *
 * Routing is adaptive: writes and reads arrive in any order, and an AM after the writes of lane 0.
 * A NIC acknowledges a write on arrival. The write then waits on that NIC's bus, where it can be
 * passed by a relaxed write, but not by a strict one, an AM or a read.
 *
 * Assumed, as quiet always has: what the first NIC has acknowledged lands before anything that is
 * begun later and takes another way. That may be a stripe through the second NIC, a node peer's
 * store, or another link's relaxed write, which at worst lands at once as a store does. Only a quiet
 * orders those two after this link's writes. Nothing is assumed of this link's own relaxed writes.
 *
 * Holds: whatever follows a fence lands after all before it, and what is complete has landed, or is
 * on the first NIC's bus. */
#define OPERATIONS 4
#define WRITE 0
#define AM 1
#define LANE 2   /* a stripe on the first rail's second lane */
#define STRIPE 3 /* a stripe on the second rail, which is always relaxed */

#define BIT(i) (1 << (i))
#define HAVE_LANDED(operations) (((operations) & ~landed) == 0)

byte posted, completed;
byte latest_am, held_write; /* AMs are never held, since they follow every kind */
byte follows[OPERATIONS];   /* what a fence has put before each, until it lands */
byte ahead[OPERATIONS];     /* what each cannot pass on its bus */
byte ams, lanes, stripes, relaxed; /* sets of operations */
byte arrived, landed, reading, answered, done;
bool proven; /* the burst's proof has been answered */

#define UNDER_WAY ((BIT(posted) - 1) & ~done)

inline fence()
{
    before_fence = BIT(posted) - 1;
#ifdef WRITES_IN_ORDER
    held_write = (UNDER_WAY & (lanes | stripes) -> posted : latest_am);
#else
    held_write = posted;
#endif
}

#if defined(AM_DOES_NOT_WAIT)
#define AM_MAY_GO true
#elif defined(AM_WAITS_FOR_RAILS_ONLY)
#define AM_MAY_GO ((UNDER_WAY & stripes) == 0)
#else
#define AM_MAY_GO ((UNDER_WAY & (lanes | stripes)) == 0)
#endif

#ifdef NOTHING_ASSUMED
#define ASSUMED true
#else
#define ASSUMED HAVE_LANDED(before_fence & done & ~stripes)
#endif

#ifdef RELAXED_WITHOUT_PROOF
#define MAY_RELAX true
#else
#define MAY_RELAX proven
#endif

/* A strict write in a proven burst is one that happens to pass nothing. */
inline post(kind)
{
    follows[posted] = before_fence;
    ams = ams | (kind == AM) << posted;
    lanes = lanes | (kind == LANE) << posted;
    stripes = stripes | (kind == STRIPE) << posted;
    relaxed = relaxed | (kind == STRIPE || (kind != AM && MAY_RELAX)) << posted;
#ifdef READ_BEHIND_WRITE
    reading = reading | (kind == STRIPE) << posted;
#endif
    posted++
}

active proctype sender()
{
    byte before_fence;
    do
    :: posted < OPERATIONS ->
        if
        :: d_step { fence() }
        :: skip
        fi
        if
        :: d_step { completed >= held_write; post(WRITE) }
        :: d_step { completed >= held_write; post(LANE) }
        :: d_step { completed >= held_write && ASSUMED; post(STRIPE) }
        :: d_step { AM_MAY_GO; post(AM); latest_am = posted }
        fi
    :: else -> break
    od
    completed == posted
}

/* A burst ends with its last write. */
inline finish(operations)
{
    done = done | operations;
#ifndef PROOF_OUTLIVES_BURST
    proven = proven && (UNDER_WAY & ~ams)
#endif
}

#define LANE_0_IS_BEHIND(i) (~lanes & ~stripes & ~arrived & (BIT(i) - 1))

inline arrive(i)
{
    i < posted && !(arrived & BIT(i)) && !((ams & BIT(i)) && LANE_0_IS_BEHIND(i));
    ahead[i] = (relaxed & BIT(i) -> 0 : arrived & ~landed & ~stripes);
    relaxed = relaxed & ~BIT(i);
    arrived = arrived | BIT(i);
#ifdef NO_READ_BACK
    finish(BIT(i) & ~ams)
#else
#ifndef READ_BEHIND_WRITE
    reading = reading | (BIT(i) & stripes);
#endif
    finish(BIT(i) & ~ams & ~stripes)
#endif
}

inline land(i)
{
    (arrived & ~landed & BIT(i)) && HAVE_LANDED(ahead[i]);
    assert(HAVE_LANDED(follows[i]));
    landed = landed | BIT(i);
    ahead[i] = 0;
    follows[i] = 0;
    finish(BIT(i) & ams)
}

inline read_back(i)
{
    (reading & BIT(i)) && HAVE_LANDED(arrived & stripes);
    reading = reading & ~BIT(i);
    answered = answered | BIT(i)
}

/* A queue pair completes its work in order, so never a read before the write ahead of it. */
inline finish_stripe(i)
{
    answered & arrived & BIT(i);
    answered = answered & ~BIT(i);
    finish(BIT(i))
}

/* The proof is posted ahead of a write to the first rail, and so completes before it. */
inline prove()
{
    !proven && (UNDER_WAY & ~ams & ~stripes) && HAVE_LANDED(arrived & ~stripes);
    proven = true
}

active proctype network()
{
end:
    do
    :: d_step { arrive(0) }
    :: d_step { arrive(1) }
    :: d_step { arrive(2) }
    :: d_step { arrive(3) }
    :: d_step { land(0) }
    :: d_step { land(1) }
    :: d_step { land(2) }
    :: d_step { land(3) }
    :: d_step { read_back(0) }
    :: d_step { read_back(1) }
    :: d_step { read_back(2) }
    :: d_step { read_back(3) }
    :: d_step { finish_stripe(0) }
    :: d_step { finish_stripe(1) }
    :: d_step { finish_stripe(2) }
    :: d_step { finish_stripe(3) }
    :: d_step { prove() }
    :: d_step { done & BIT(completed); assert(HAVE_LANDED(BIT(completed) & stripes)); completed++ }
    od
}
