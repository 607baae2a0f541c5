/* Host threads' quiets on one context (src/proxy/quiet.c and shard.c), over two shards with a path
 * each. A d_step is a hold of the shard's lock. Quiet may end while other threads keep a path busy,
 * which is what the checkpoints are for.
 *
 * Holds: quiet returns, and only when all that was posted before it began is complete. */
#define SHARDS 2
#define THREADS 2
#define PUTS 2

byte active_paths;
byte quiet_clock[SHARDS];
byte posted[SHARDS], sent[SHARDS], completed[SHARDS];
bool is_active[SHARDS];
byte complete_before[SHARDS], checkpoint_time[SHARDS], checkpoint[SHARDS];

inline post(s)
{
    if
    :: !is_active[s] ->
        is_active[s] = true;
        complete_before[s] = quiet_clock[s];
        checkpoint_time[s] = quiet_clock[s];
        checkpoint[s] = posted[s];
        active_paths++
    :: else
    fi
    posted[s]++;
    sent[s] = (completed[s] == sent[s] -> posted[s] : sent[s])
}

#ifdef CHECKPOINT_OF_NOW
#define PASSED(s) quiet_clock[s]
#else
#define PASSED(s) checkpoint_time[s]
#endif

#ifdef IDLE_ONCE_SENT
#define IDLE(s) (sent[s] == posted[s])
#else
#define IDLE(s) (completed[s] == posted[s])
#endif

inline sweep(s)
{
    is_active[s];
    sent[s] = (completed[s] == sent[s] -> posted[s] : sent[s]);
    if
    :: completed[s] >= checkpoint[s] ->
        complete_before[s] = PASSED(s);
        checkpoint_time[s] = quiet_clock[s];
        checkpoint[s] = posted[s]
    :: else
    fi
    if
    :: IDLE(s) -> is_active[s] = false; active_paths--
    :: else
    fi
}

#define HOLDS_UP(s) (is_active[s] && completed[s] != posted[s] && complete_before[s] < began[s])

active [THREADS] proctype thread()
{
    byte puts, began[SHARDS], earlier[SHARDS];
    do
    :: d_step { puts < PUTS; post(0); puts++ }
    :: d_step { puts < PUTS; post(1); puts++ }
    :: puts == PUTS -> break
    od
    atomic { earlier[0] = posted[0]; earlier[1] = posted[1] }
    if
    :: active_paths == 0
    :: else ->
        d_step { quiet_clock[0]++; began[0] = quiet_clock[0] }
        d_step { quiet_clock[1]++; began[1] = quiet_clock[1] }
        !HOLDS_UP(0);
        !HOLDS_UP(1)
    fi
    assert(completed[0] >= earlier[0] && completed[1] >= earlier[1])
}

active proctype engine()
{
end:
    do
    :: d_step { sweep(0) }
    :: d_step { sweep(1) }
    :: d_step { completed[0] < sent[0]; completed[0]++ }
    :: d_step { completed[1] < sent[1]; completed[1]++ }
    od
}
