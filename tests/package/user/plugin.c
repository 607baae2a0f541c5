// A user's library, which Python loads beside the package's extension.
#include <shmem.h>

int plugin_n_pes(void)
{
    return shmem_n_pes();
}
