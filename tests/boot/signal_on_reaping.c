// Preloaded into a shell: once the file `armed` exists, SIGTERM comes just as a child is reaped.
#define _GNU_SOURCE
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((constructor)) static void spare_the_children(void)
{
    unsetenv("LD_PRELOAD");
}

pid_t waitpid(pid_t pid, int *stat_loc, int options)
{
    pid_t reaped = wait4(pid, stat_loc, options, NULL);
    if (reaped > 0 && !(options & WNOHANG) && unlink("armed") == 0)
        raise(SIGTERM);
    return reaped;
}
