#include "boot/nesting.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "base/failure.h"
#include "base/parent.h"
#include "boot/environment.h"
#include "socket/key.h"
#include "socket/socket.h"

#define ANY_PROCESS 0

// The sockets that hold the two names. One stands for a job and a rank, whichever process has them.
// The other stands for this process with its launcher's variables.
static int identity_holder = -1;
static int process_holder = -1;

static struct socket_address name_for(uint64_t digest, pid_t process)
{
    return address_named(key_hash((struct key){{digest, geteuid()}}, &process, sizeof process));
}

static int open_socket(const char *call)
{
    descriptors_reserve_standard();
    int opened = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (opened < 0)
        job_fail(STATUS_SYSTEM, call, "cannot open a socket: %s%s", strerror(errno),
                 socket_remedy(errno, ""));
    return opened;
}

// Returns -1 if another process has the name, which marks it as held just as well.
static int hold(const char *call, struct socket_address name)
{
    int holder = open_socket(call);
    if (holder < 0)
        return -1;
    shutdown(holder, SHUT_RD);
    return bind(holder, &name.any, name.length) == 0 ? holder : socket_drop(holder);
}

static bool is_held(const char *call, struct socket_address name)
{
    int probe = open_socket(call);
    if (probe < 0)
        return false;
    bool held = connect(probe, &name.any, name.length) == 0;
    close(probe);
    return held;
}

void nesting_release(void)
{
    if (identity_holder >= 0)
        close(identity_holder);
    if (process_holder >= 0)
        close(process_holder);
    identity_holder = process_holder = -1;
}

void nesting_hold(const char *call, bool has_peers)
{
    nesting_release();
    uint64_t identity = environment_identity();
    uint64_t variables = environment_digest();
    if (identity && has_peers)
        identity_holder = hold(call, name_for(identity, ANY_PROCESS));
    if (variables)
        process_holder = hold(call, name_for(variables, getpid()));
}

bool nesting_is_inherited(const char *call)
{
    uint64_t variables = environment_digest();
    for (pid_t above = getppid(); variables && above; above = parent_of(above))
        if (is_held(call, name_for(variables, above)))
            return true;
    return false;
}

void nesting_require_free_rank(const char *call)
{
    uint64_t identity = environment_identity();
    if (identity && is_held(call, name_for(identity, ANY_PROCESS)))
        job_fail(STATUS_INVALID, call,
                 "the rank in this process's environment belongs to a PE that is already "
                 "running; if that PE started this program, have it do so through ferryrun, or "
                 "with a FERRY_UNIQUE_ID of its own");
}
