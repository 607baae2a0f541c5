// The way from a NIC to memory, on which writes may take their time. They keep their order, except
// that a relaxed one passes all before it.
#include <string.h>
#include <sys/queue.h>

#include "internal.h"

struct posted_write {
    STAILQ_ENTRY(posted_write) next;
    void *place;
    size_t length;
    char bytes[];
};

static STAILQ_HEAD(bus, posted_write) buses[MOCK_NICS];

__attribute__((constructor)) static void empty_buses(void)
{
    for (int nic = 0; nic < MOCK_NICS; nic++)
        STAILQ_INIT(&buses[nic]);
}

static void land(void *place, const void *bytes, size_t length)
{
    memmove(place, bytes, length);
    if (mock_verbs.on_landing)
        mock_verbs.on_landing();
}

void bus_write(int nic, void *place, const void *bytes, size_t length, bool relaxed)
{
    mock_verbs.counts.relaxed_bytes += relaxed ? (long)length : 0;
    if (!mock_verbs.slow_bus[nic]) {
        land(place, bytes, length);
        return;
    }
    struct posted_write *write = malloc(sizeof(*write) + length);
    *write = (struct posted_write){.place = place, .length = length};
    memcpy(write->bytes, bytes, length);
    if (relaxed)
        STAILQ_INSERT_HEAD(&buses[nic], write, next);
    else
        STAILQ_INSERT_TAIL(&buses[nic], write, next);
}

void bus_drain(int nic)
{
    for (struct posted_write *write; (write = STAILQ_FIRST(&buses[nic])); free(write)) {
        STAILQ_REMOVE_HEAD(&buses[nic], next);
        land(write->place, write->bytes, write->length);
    }
}
