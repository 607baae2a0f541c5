#include "boot/unique_id.h"

#include <inttypes.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/parse.h"
#include "socket/interfaces.h"

#define SHORTEST_SECRET 16

static const char *parse_hosts(char *list, struct unique_id *id)
{
    for (char *host = NULL; (host = strsep(&list, ","));) {
        host += strspn(host, " [");
        size_t length = strcspn(host, " ]");
        if (length == 0 || length >= sizeof id->hosts[0])
            return "a host's name is empty or too long";
        if (id->n_hosts == UNIQUE_ID_MAX_HOSTS)
            return "it names more than 8 hosts";
        memcpy(id->hosts[id->n_hosts++], host, length);
    }
    return NULL;
}

const char *unique_id_parse(const char *text, struct unique_id *id)
{
    *id = (struct unique_id){0};
    char secret[UNIQUE_ID_BYTES];
    text += strspn(text, " \t");
    size_t length = strcspn(text, "\r\n");
    while (length && (text[length - 1] == ' ' || text[length - 1] == '\t'))
        length--;
    if (length >= sizeof secret)
        return "it is longer than 511 characters";
    snprintf(secret, sizeof secret, "%.*s", (int)length, text);

    char *hosts = strrchr(secret, '@');
    if (hosts)
        *hosts++ = '\0';
    else if (strchr(secret, ':'))
        return "it has a port but no @ after a secret";
    if (strlen(secret) < SHORTEST_SECRET)
        return "its secret is shorter than 16 characters";
    id->key = key_from_text(secret);
    if (!hosts)
        return NULL;

    char *colon = strrchr(hosts, ':');
    long port = 0;
    if (!colon || !parse_integer(colon + 1, 1, UINT16_MAX, &port))
        return "it does not end with a port from 1 to 65535";
    id->port = (uint16_t)port;
    *colon = '\0';
    return parse_hosts(hosts, id);
}

// Where PE 0 of a job on one machine listens.
static struct socket_address local_address(struct key key)
{
    return address_named(key_hash(key, "name", 4));
}

static int resolve(const struct unique_id *id, int flags, struct socket_address *addresses)
{
    int count = 0;
    for (int i = 0; i < id->n_hosts; i++) {
        struct addrinfo hints = {.ai_flags = flags, .ai_socktype = SOCK_STREAM};
        struct addrinfo *found = NULL;
        const char *host = strcmp(id->hosts[i], "localhost") == 0 ? "127.0.0.1" : id->hosts[i];
        if (getaddrinfo(host, NULL, &hints, &found) != 0)
            continue;
        for (struct addrinfo *at = found; at && count < UNIQUE_ID_MAX_HOSTS; at = at->ai_next)
            addresses[count++] = address_from(at->ai_addr, id->port);
        freeaddrinfo(found);
    }
    return count;
}

int unique_id_addresses(const struct unique_id *id,
                        struct socket_address addresses[UNIQUE_ID_MAX_HOSTS])
{
    if (id->n_hosts)
        return resolve(id, 0, addresses);
    addresses[0] = local_address(id->key);
    return 1;
}

struct socket_address unique_id_listening_address(const struct unique_id *id)
{
    if (id->n_hosts == 0)
        return local_address(id->key);
    // Only a numeric address or "localhost" counts as loopback. A machine's own name often resolves
    // to it too, though other machines can reach that name.
    struct socket_address addresses[UNIQUE_ID_MAX_HOSTS];
    if (id->n_hosts == 1 && resolve(id, AI_NUMERICHOST, addresses) &&
        address_is_loopback(addresses))
        return addresses[0];
    return address_any(id->port);
}

struct listener *unique_id_open(const char *call, const struct unique_id *id)
{
    return listener_open(call, unique_id_listening_address(id), id->key, 0);
}

// Appends "@HOST,HOST". Returns how many, which is 0 if no other machine could connect, or -1.
static int append_own_hosts(char text[UNIQUE_ID_BYTES])
{
    struct interface *interfaces = NULL;
    int n_interfaces = interfaces_list(&interfaces);
    int count = 0;
    for (; count < n_interfaces && count < UNIQUE_ID_MAX_HOSTS && !interfaces[count].unused;
         count++) {
        char host[ADDRESS_TEXT_BYTES];
        size_t length = strlen(text);
        snprintf(text + length, UNIQUE_ID_BYTES - length, "%c%s", count ? ',' : '@',
                 address_host_text(&interfaces[count].address, host));
    }
    free(interfaces);
    return n_interfaces < 0 ? -1 : count;
}

struct listener *unique_id_create(const char *call, bool one_machine, char text[UNIQUE_ID_BYTES])
{
    uint64_t secret[2];
    random_fill(secret, sizeof secret);
    memset(text, 0, UNIQUE_ID_BYTES);
    snprintf(text, UNIQUE_ID_BYTES, "%016" PRIx64 "%016" PRIx64, secret[0], secret[1]);
    struct key key = key_from_text(text);
    int n_hosts = one_machine ? 0 : append_own_hosts(text);
    if (n_hosts < 0)
        return NULL;
    bool is_local = n_hosts == 0;
    struct listener *listener =
        listener_open(call, is_local ? local_address(key) : address_any(0), key, 0);
    if (!listener || is_local)
        return listener;
    struct socket_address bound = listener_address(listener);
    size_t length = strlen(text);
    snprintf(text + length, UNIQUE_ID_BYTES - length, ":%u", address_port(&bound));
    return listener;
}
