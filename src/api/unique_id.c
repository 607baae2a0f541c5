// The entry points of ferry/shmemx_boot.h, by which a program starts a job from a unique ID and
// without a launcher. They run on the program's thread, and src/boot does the work.
#include <string.h>

#include "api/entry.h"
#include "base/failure.h"
#include "base/runtime_state.h"
#include "base/settings.h"
#include "boot/boot.h"
#include "ferry/shmemx_boot.h"

_Static_assert(sizeof(shmemx_unique_id_t) == BOOT_UNIQUE_ID_BYTES, "the ID is boot's text");

EXPORT int shmemx_get_unique_id(shmemx_unique_id_t *id)
{
    if (!id)
        return entry_refuse(status_fail(STATUS_INVALID, __func__, "the ID is NULL"), -1);
    enum status status = runtime_is_open() ? STATUS_OK : settings_load(__func__);
    if (!status && !boot_create_unique_id(__func__, id->text))
        status = failure_status(__func__) ?: STATUS_SYSTEM;
    return entry_result(status);
}

static enum status use_id(const char *call, const shmemx_unique_id_t *id, int pe, int n_pes)
{
    if (runtime_is_open())
        return status_fail(STATUS_INVALID, call,
                           "the library is running; call this before shmem_init");
    if (!id || !memchr(id->text, '\0', sizeof id->text))
        return status_fail(STATUS_INVALID, call,
                           "the ID is NULL, or did not come from shmemx_get_unique_id");
    if (n_pes > JOB_MAX_PES || pe < 0 || pe >= n_pes)
        return status_fail(STATUS_INVALID, call,
                           "there is no PE %d in a job of %d PEs, of at most %d", pe, n_pes,
                           JOB_MAX_PES);
    const char *fault = boot_use_unique_id(id->text, pe, n_pes);
    return fault ? status_fail(STATUS_INVALID, call, "the ID is not valid: %s", fault) : STATUS_OK;
}

EXPORT int shmemx_set_unique_id(const shmemx_unique_id_t *id, int pe, int n_pes)
{
    return entry_refuse(use_id(__func__, id, pe, n_pes), -1);
}
