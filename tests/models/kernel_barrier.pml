/* The barrier of device/barrier.cuh, on two teams that have the same slot in turn. The first is the
 * clique of PEs 0 to 2. In the second, PE 2 leads PE 1, and PE 3 is on another node. barrier.pml
 * models the proxies' barrier among the leaders, which here is one step.
 *
 * A PE's plain stores stay hidden until it fences, and its stores to flags land late. PE 1 writes
 * to PE 0 through the NIC, at any time. That write is hidden until a flush of PE 0 that follows its
 * completion.
 *
 * Holds: whoever leaves a barrier sees every member's earlier stores, and on the first node the
 * NIC's write if it was complete before. No store to a flag outlives its team. Everybody leaves. */
#define PES 4
#define BARRIERS 3 /* of the first team; the second has two */
#define ROUNDS 5

#define ONE_CLIQUE (round <= BARRIERS)
#define IS_MEMBER(pe) (ONE_CLIQUE -> pe != 3 : pe != 0)
#define LEADS (!ONE_CLIQUE && _pid >= 2)
#define FOLLOWS (!ONE_CLIQUE && _pid == 1)
#define PEERS (ONE_CLIQUE -> 2 : (_pid == 3 -> 0 : 1))
/* Flag i of a PE is for its peer i. This is the flag that the caller sets on its own peer i. */
#define FLAG_ON_PEER (ONE_CLIQUE -> (_pid + 1 + i) % 3 * 2 + 1 - i : (3 - _pid) * 2)
#define SEES(pe) (shown[pe] >= round || !IS_MEMBER(pe))

mtype = { unsent, in_flight, complete, flushed };

byte flag[6], on_its_way[6]; /* a location's stores land in order, so one in flight is enough */
byte shown[PES];             /* the round of the latest plain store that others can see */
byte at_proxy[PES], closed;
mtype write = unsent;
byte reserved, completed, commands_flushed; /* PE 1's, without its barriers' own commands */
byte due_from = ROUNDS + 1;                 /* the first round that has to show the write */

inline await_peers()
{
    do
#ifdef WAIT_FOR_EQUAL
    :: d_step { i < PEERS && flag[_pid * 2 + i] == number; i++ }
#else
    :: d_step { i < PEERS && flag[_pid * 2 + i] != number - 1; i++ }
#endif
    :: d_step { i == PEERS; i = 0 } break
    od
}

inline signal_peers()
{
    do
    :: d_step { i < PEERS && !on_its_way[FLAG_ON_PEER]; on_its_way[FLAG_ON_PEER] = number; i++ }
    :: d_step { i == PEERS; i = 0 } break
    od
}

inline sync_by_proxy()
{
    d_step {
#ifdef IN_FLIGHT_COUNTS_AS_FLUSHED
        covered = reserved;
#else
        covered = completed;
#endif
#ifndef NO_FENCE_FOR_PROXY
        shown[_pid] = round;
#endif
        at_proxy[_pid] = round
    }
    ONE_CLIQUE || at_proxy[5 - _pid] >= round;
    d_step {
#ifndef FLUSH_OF_SELF_ONLY
        write = (_pid != 3 && write == complete -> flushed : write);
#endif
        commands_flushed = (_pid == 1 -> covered : commands_flushed);
        covered = 0
    }
}

inline use_the_nic()
{
    if
    :: d_step { _pid == 1 && write == unsent; write = in_flight; reserved++ }
    :: d_step { _pid == 1 && write == in_flight; write = complete; completed++; due_from = round }
    :: skip
    fi
}

inline barrier()
{
    number++;
#ifndef NO_FAN_IN
    if
    :: LEADS -> await_peers()
    :: else
    fi
#endif
    if
#ifdef NO_FLUSH_IN_CLIQUE
    :: LEADS -> sync_by_proxy()
#else
    :: LEADS || !FOLLOWS && _pid == 1 && commands_flushed != reserved -> sync_by_proxy()
#endif
    :: else
    fi
#ifndef NO_FENCE_FOR_PEERS
    shown[_pid] = (PEERS -> round : shown[_pid]);
#endif
    signal_peers();
    if
    :: !LEADS -> await_peers()
    :: else
    fi
    assert(SEES(0) && SEES(1) && SEES(2) && SEES(3));
    assert(_pid == 3 || round < due_from || write == flushed)
}

/* The next team's members agree on the slot only once each has closed the last team. */
inline change_teams()
{
    d_step {
        if
        :: _pid != 3 ->
            assert(!on_its_way[_pid * 2] && !on_its_way[_pid * 2 + 1]);
#ifndef FLAGS_NOT_ZEROED
            flag[_pid * 2] = 0;
            flag[_pid * 2 + 1] = 0
#endif
        :: else
        fi
        number = 0;
        closed++
    }
    closed == PES
}

active [PES] proctype pe()
{
    byte round = 1, number, i, covered;
    do
    :: round <= ROUNDS ->
        if
        :: IS_MEMBER(_pid) -> use_the_nic(); barrier()
        :: else
        fi
        if
        :: round == BARRIERS -> change_teams()
        :: else
        fi
        round++
    :: else -> break
    od
}

active [6] proctype link()
{
end:
    do
    :: d_step {
        on_its_way[_pid - PES];
        flag[_pid - PES] = on_its_way[_pid - PES];
        on_its_way[_pid - PES] = 0
    }
    od
}
