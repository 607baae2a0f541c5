// Checks that a team's messages keep to it.
#include "teams/lists.h"

#define ANY_PE SHMEMX_MSG_ANY_PE
#define ANY_TAG SHMEMX_MSG_ANY_TAG
// Too long to be eager.
#define LONG_BYTES 100000

static char out[LONG_BYTES], in[LONG_BYTES];

// Two teams of one list, the world as a team, and the job all use one tag between the same PEs.
static void check_contexts(int tag, bool any_member, bool receives_first)
{
    struct list list = reversed();
    int me = shmem_my_pe(), n = shmem_n_pes(), to = (me + 1) % n, from = (me + n - 1) % n;
    shmem_team_t teams[] = {create(&list, 0), create(&list, 0), SHMEM_TEAM_WORLD};
    int got[4];
    shmemx_msg_request_t receives[4];
    for (int step = 0; step < 2; step++) {
        if (step == receives_first) {
            for (int i = 0; i < 3; i++)
                CHECK(!shmemx_team_send(teams[i], &i, sizeof(i), 7, i < 2 ? n - 1 - to : to));
            shmemx_msg_send(&(int){3}, sizeof(int), 7, to);
            if (!receives_first)
                shmemx_msg_probe(7, from, NULL); // behind the others
        } else {
            receives[3] = shmemx_msg_recv_nb(&got[3], sizeof(int), tag, any_member ? ANY_PE : from);
            for (int i = 2; i >= 0; i--) {
                int member = any_member ? ANY_PE : i < 2 ? n - 1 - from : from;
                CHECK(!shmemx_team_recv_nb(teams[i], &got[i], sizeof(int), tag, member,
                                           &receives[i]));
            }
        }
        shmem_sync_all();
    }
    for (int i = 0; i < 4; i++) {
        shmemx_msg_status_t status;
        shmemx_msg_wait(&receives[i], &status);
        CHECK_EQUAL(got[i], i);
        CHECK_EQUAL(status.pe, i < 2 ? n - 1 - from : from);
        CHECK_EQUAL(status.tag, 7);
    }
    shmem_team_destroy(teams[0]);
    shmem_team_destroy(teams[1]);
}

CASE(messages_keep_apart)
{
    for (int form = 0; form < 8; form++)
        check_contexts(form & 1 ? ANY_TAG : 7, form & 2, form & 4);
}

CASE(messages_long_and_to_oneself)
{
    struct list list = shuffled(3, shmem_n_pes());
    shmem_team_t team = create(&list, 0);
    memset(out, 1 + list.rank, sizeof(out));
    for (int distance = 0; distance < 2; distance++) {
        shmemx_msg_request_t send;
        shmemx_msg_status_t status;
        CHECK(!shmemx_team_send_nb(team, out, sizeof(out), distance, neighbour(&list, distance),
                                   &send));
        CHECK(!shmemx_team_recv(team, in, sizeof(in), distance, ANY_PE, &status));
        shmemx_msg_wait(&send, NULL);
        CHECK_EQUAL(status.pe, neighbour(&list, -distance));
        CHECK_EQUAL(status.nbytes, sizeof(out));
        for (size_t i = 0; i < sizeof(in); i++)
            CHECK_EQUAL(in[i], 1 + status.pe);
    }
    shmem_team_destroy(team);
}

// The sends of a destroyed team's messages finish, whether those came before its end or after, and
// the next team in the slot sees none. They are more than the credit, which has to come back.
CASE(messages_of_a_destroyed_team)
{
    enum {
        SENDS = 300
    };
    struct list list = reversed();
    bool sends = list.rank == 0;
    for (int come_late = 0; come_late < 2 && list.size > 1; come_late++) {
        shmem_team_t team = create(&list, 0);
        shmemx_msg_request_t requests[SENDS];
        if (come_late && !sends)
            shmem_team_destroy(team);
        shmem_sync_all();
        for (int i = 0; sends && i < SENDS; i++)
            CHECK(!shmemx_team_send_nb(team, out, i % 10 ? LONG_BYTES : 8000, 0, 1, &requests[i]));
        if (sends)
            shmemx_msg_send(NULL, 0, 0, list.pes[1]);
        if (list.rank == 1)
            shmemx_msg_recv(NULL, 0, 0, list.pes[0], NULL);
        if (!come_late || sends)
            shmem_team_destroy(team);
        for (int i = 0; sends && i < SENDS; i++)
            shmemx_msg_wait(&requests[i], NULL);

        team = create(&list, 0);
        if (sends)
            CHECK(!shmemx_team_send(team, NULL, 0, 1, 1));
        shmemx_msg_status_t status;
        if (list.rank == 1)
            CHECK(!shmemx_team_recv(team, NULL, 0, ANY_TAG, ANY_PE, &status) && status.tag == 1);
        shmem_team_destroy(team);
    }
}

// The members have been in different numbers of teams before, so each has counted differently.
CASE(messages_of_teams_that_share_a_slot)
{
    struct list list = reversed(), alone = {1, 0, {shmem_my_pe()}};
    for (int turn = 0; turn < 6; turn++) {
        for (int i = 0; i < 3 * ((shmem_my_pe() + turn) % 3); i++)
            shmem_team_destroy(create(&alone, 0));
        shmem_team_t team;
        if (turn % 2)
            team = create(&list, 0);
        else
            CHECK(!shmem_team_split_strided(SHMEM_TEAM_WORLD, list.size - 1, -1, list.size, NULL, 0,
                                            &team));
        int got;
        for (int i = 0; i < 2; i++)
            CHECK(!shmemx_team_send(team, &turn, sizeof(turn), 0, neighbour(&list, 1)));
        CHECK(!shmemx_team_recv(team, &got, sizeof(got), 0, neighbour(&list, -1), NULL));
        CHECK_EQUAL(got, turn);
        shmem_team_destroy(team);
    }
}
