// Failures of a NIC, on the mock of libibverbs. The PE is its own target.
#include <errno.h>

#include "rdma/mock/mock.h"
#include "survivor.h"

static long *start_with_word(void)
{
    start();
    long *word = shmem_calloc(1, sizeof(long));
    CHECK(word);
    return word;
}

static void get_on_new_link(long *word)
{
    shmem_ctx_t context;
    CHECK_EQUAL(shmem_ctx_create(0, &context), 0);
    shmem_ctx_long_g(context, word, 0);
}

CASE(failed_completion)
{
    long *word = start_with_word();
    mock_verbs.completion_status = IBV_WC_RETRY_EXC_ERR;
    shmem_long_g(word, 0);
    expect_error(SHMEMX_ERROR_PEER_LOST, "every try has gone unanswered");
    finish();
}

CASE(failed_device)
{
    start();
    mock_raise(0, IBV_EVENT_DEVICE_FATAL);
    await_failure(SHMEMX_ERROR_SYSTEM, "has failed");
    finish();
}

static const char *refused;

static bool refuses(const char *function, const void *site)
{
    (void)site;
    errno = ENOMEM;
    return strstr(function, refused);
}

// refusal FUNCTION MESSAGE
CASE(refusal)
{
    long *word = start_with_word();
    refused = case_argument(0);
    mock_verbs.refuses = refuses;
    get_on_new_link(word);
    expect_error(SHMEMX_ERROR_SYSTEM, case_argument(1));
    finish();
}

static int find_no_neighbour(void)
{
    return ETIMEDOUT;
}

CASE(half_connected)
{
    long *word = start_with_word();
    mock_verbs.resolve = find_no_neighbour;
    shmemx_set_timeout(0.1);
    get_on_new_link(word);
    expect_error(SHMEMX_ERROR_TIMEOUT, "PE 0 to answer");
    finish();
}
