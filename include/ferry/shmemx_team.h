/* Teams from a list of PEs, and messages within a team. Include <shmemx.h>, not this.
 * Reference: docs/reference/teams.md and messages.md.
 *
 * These return SHMEMX_SUCCESS, or else an error as shmemx_error.h describes. */
#ifndef FERRY_SHMEMX_TEAM_H
#define FERRY_SHMEMX_TEAM_H

#include "shmemx_msg.h"
#include "shmemx_stream.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Makes a team whose member i is pes[i], a number in the whole job. The PEs may come in any order.
 * They alone make this call, all with the same list and `key`. Threads that make teams of the same
 * list at once need different keys. shmem_team_destroy frees the team. */
int shmemx_team_create(const int *pes, int n_pes, uint64_t key, shmem_team_t *team);

/* Like shmemx_msg_send and shmemx_msg_recv in each of their forms, but a message matches only a
 * receive on the same team. `member`, and the `pe` of a status, are numbers in the team. */
int shmemx_team_send(shmem_team_t team, const void *source, size_t nbytes, int tag, int member);
int shmemx_team_recv(shmem_team_t team, void *dest, size_t capacity, int tag, int member,
                     shmemx_msg_status_t *status);
int shmemx_team_send_nb(shmem_team_t team, const void *source, size_t nbytes, int tag, int member,
                        shmemx_msg_request_t *request);
int shmemx_team_recv_nb(shmem_team_t team, void *dest, size_t capacity, int tag, int member,
                        shmemx_msg_request_t *request);
int shmemx_team_send_on_stream(shmem_team_t team, const void *source, size_t nbytes, int tag,
                               int member, shmemx_stream_t stream);
int shmemx_team_recv_on_stream(shmem_team_t team, void *dest, size_t capacity, int tag, int member,
                               shmemx_msg_status_t *status, shmemx_stream_t stream);

#ifdef __cplusplus
}
#endif

#endif
