/* A kernel's quiet (device/order.cuh) over two rings, each with a proxy thread of its own
 * (src/proxy/ring.c). Ring 0 serves two PEs, whose links complete at their own pace. One thread
 * puts and then quiets, while another, which may be slow to publish, does so too.
 *
 * Holds: quiet returns, and only when the thread's puts have taken effect. */
#define RINGS 2
#define PES 3
#define SLOTS 4 /* two threads' puts: ring.pml has the wrap-around */

#define AT(ring, position) ((ring) * SLOTS + (position))
#define NONE 255

byte reserved[RINGS], complete_copy[RINGS]; /* in GPU memory */
byte complete[RINGS];                       /* published by the proxies */
byte slot[RINGS * SLOTS] = NONE;            /* a published command's PE */

byte head[RINGS];
byte sequence[RINGS * SLOTS];
byte posted[PES], completed[PES];

#define IS_DONE(at) (sequence[at] && completed[slot[at]] >= sequence[at])

inline put()
{
    atomic {
        select(pe : 0 .. PES - 1);
        ring = pe % RINGS;
        at = AT(ring, reserved[ring]);
        reserved[ring]++
    }
    d_step { slot[at] = pe; pe = 0 }
}

inline await_complete(r)
{
    wanted = reserved[r];
    if
    :: complete_copy[r] < wanted -> d_step { complete[r] >= wanted; complete_copy[r] = complete[r] }
    :: else
    fi
}

active proctype quieter()
{
    byte pe, ring, at, first, wanted;
    put();
    first = at;
    put();
#ifdef LAST_RING_ONLY
    await_complete(ring);
#else
    await_complete(0);
    await_complete(1);
#endif
    assert(IS_DONE(first) && IS_DONE(at))
}

active proctype other()
{
    byte pe, ring, at, wanted;
    put();
    await_complete(ring);
    put()
}

proctype proxy(byte ring)
{
end:
    do
    :: d_step {
        head[ring] < SLOTS && slot[AT(ring, head[ring])] != NONE;
        posted[slot[AT(ring, head[ring])]]++;
        sequence[AT(ring, head[ring])] = posted[slot[AT(ring, head[ring])]];
        head[ring]++
    }
    :: d_step { completed[ring] < posted[ring]; completed[ring]++ }
    :: d_step { ring == 0 && completed[2] < posted[2]; completed[2]++ }
#ifdef BARE_COUNT
    :: d_step { complete[ring] < completed[ring] + (ring == 0) * completed[2]; complete[ring]++ }
#else
    :: d_step { complete[ring] < head[ring] && IS_DONE(AT(ring, complete[ring])); complete[ring]++ }
#endif
    od
}

init
{
    atomic { run proxy(0); run proxy(1) }
}
