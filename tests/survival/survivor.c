#include "survivor.h"

#include <dlfcn.h>
#include <time.h>

#include "boot/nesting.h"
#include "support/descriptors.h"

static int descriptors_before;

// libfabric's verbs provider uses librdmacm, which keeps the devices open until the process exits.
static void open_lasting_devices(void)
{
    const char *provider = getenv("FI_PROVIDER");
    if (!provider || !strstr(provider, "verbs"))
        return;
    void *library = dlopen("librdmacm.so.1", RTLD_NOW);
    CHECK(library);
    void *(*get_devices)(int *) = (void *(*)(int *))dlsym(library, "rdma_get_devices");
    CHECK(get_devices(NULL));
}

void start(void)
{
    open_lasting_devices();
    descriptors_before = count_descriptors();
    shmemx_errors_return(1);
    shmem_init();
    int error = shmemx_error();
    if (error)
        fprintf(stderr, "%s\n", shmemx_error_message());
    CHECK_EQUAL(error, SHMEMX_SUCCESS);
}

void gather_at(int pe)
{
    static long ready;
    shmem_long_atomic_inc(&ready, pe);
    if (shmem_my_pe() == pe)
        shmem_long_wait_until(&ready, SHMEM_CMP_EQ, shmem_n_pes());
}

static void expect_message(const char *text)
{
    fprintf(stderr, "error: %s\n", shmemx_error_message());
    CHECK(strstr(shmemx_error_message(), text));
}

void expect_error(int code, const char *text)
{
    int error = shmemx_error();
    expect_message(text);
    CHECK_EQUAL(error, code);
}

void expect_failure(int code, const char *text)
{
    static long word;
    CHECK_EQUAL(shmemx_job_status(), code);
    expect_message(text);
    shmem_long_p(&word, 1, shmem_my_pe());
    expect_error(code, text);
    CHECK_EQUAL(word, 0);
}

void await_failure(int code, const char *text)
{
    static long never_set;
    shmem_long_wait_until(&never_set, SHMEM_CMP_NE, 0);
    expect_error(code, text);
    expect_failure(code, text);
}

void finish(void)
{
    shmem_finalize();
    CHECK_EQUAL(shmemx_job_status(), SHMEMX_SUCCESS);
    nesting_release(); // these sockets are meant to last until the exit
    CHECK_EQUAL(count_descriptors(), descriptors_before);
}

void sleep_for(long milliseconds)
{
    nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000}, NULL);
}

int main(int argc, char **argv)
{
    cases_choose_with_arguments(argc, argv);
    cases_run(NULL);
    return 0;
}
