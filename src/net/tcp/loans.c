// The payloads that a TCP link sends from where they lie. Each is a loan, and has its place between
// two bytes of the link's output buffer.
//
// Most memory that is lent stays as it is until it has been sent. A fleeting loan's may change
// sooner: it is a blocking write's source, or a reply's, which the peer's next request may
// overwrite. What the socket has not taken of those by then is copied.
#include <assert.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "base/failure.h"
#include "net/tcp/link.h"

// Copies go round a ring, in the order in which they leave. None is split at its end.
#define COPIES_BYTES (TCP_MAX_LENT_BYTES + TCP_CHUNK_BYTES)
// The pages beyond these are given back whenever all copies have left.
#define RESIDENT_COPIES_BYTES ((size_t)512 << 10)

void *tcp_map(size_t bytes, int peer)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        job_fail(STATUS_NO_MEMORY, NULL, "no memory for a connection to PE %d: %s", peer,
                 strerror(errno));
        return NULL;
    }
    madvise(memory, bytes, MADV_NOHUGEPAGE); // which would make every buffer cost its full size
    return memory;
}

static struct loan *loan_at(struct tcp_link *tcp, size_t number)
{
    return &tcp->loan_queue[number % TCP_MAX_LOANS];
}

bool tcp_may_lend(const struct tcp_link *tcp, size_t length)
{
    const struct loans *loans = &tcp->loans;
    return loans->end - loans->first < TCP_MAX_LOANS && length <= TCP_MAX_LENT_BYTES - loans->bytes;
}

void tcp_lend(struct tcp_link *tcp, size_t at, const char *source, size_t length, bool is_fleeting)
{
    assert(length > 0 && length <= TCP_CHUNK_BYTES && tcp_may_lend(tcp, length));
    struct loans *loans = &tcp->loans;
    *loan_at(tcp, loans->end++) =
        (struct loan){source, (uint32_t)length, (uint32_t)at, is_fleeting};
    loans->bytes += length;
    loans->fleeting_bytes += is_fleeting ? length : 0;
}

void tcp_move_loans(struct tcp_link *tcp, size_t distance)
{
    for (size_t i = tcp->loans.first; i < tcp->loans.end; i++)
        loan_at(tcp, i)->at -= (uint32_t)distance;
}

size_t tcp_gather(struct tcp_link *tcp, struct iovec *parts, size_t most)
{
    assert(most % 2 == 0);
    size_t count = 0;
    size_t start = tcp->output_start;
    for (size_t i = tcp->loans.first; i < tcp->loans.end && count < most; i++) {
        const struct loan *loan = loan_at(tcp, i);
        parts[count++] = (struct iovec){tcp->output + start, loan->at - start};
        parts[count++] = (struct iovec){(void *)loan->source, loan->length};
        start = loan->at;
    }
    if (count < most)
        parts[count++] = (struct iovec){tcp->output + start, tcp->output_end - start};
    return count;
}

static void start_afresh(struct loans *loans)
{
    if (loans->copies_reach > RESIDENT_COPIES_BYTES)
        madvise(loans->copies + RESIDENT_COPIES_BYTES, COPIES_BYTES - RESIDENT_COPIES_BYTES,
                MADV_DONTNEED);
    *loans = (struct loans){.copies = loans->copies};
}

size_t tcp_pass_loans(struct tcp_link *tcp, size_t sent)
{
    struct loans *loans = &tcp->loans;
    for (; loans->first < loans->end; loans->first++) {
        struct loan *loan = loan_at(tcp, loans->first);
        if (sent <= loan->at - tcp->output_start)
            return sent;
        sent -= loan->at - tcp->output_start;
        tcp->output_start = loan->at;
        size_t of_loan = min_size(sent, loan->length);
        sent -= of_loan;
        loan->source += of_loan;
        loan->length -= (uint32_t)of_loan;
        loans->bytes -= of_loan;
        loans->fleeting_bytes -= loan->is_fleeting ? of_loan : 0;
        if (loan->length)
            return 0;
    }
    start_afresh(loans);
    return sent;
}

static char *room_for_copy(struct tcp_link *tcp, size_t length)
{
    struct loans *loans = &tcp->loans;
    size_t start = length <= COPIES_BYTES - loans->copies_end ? loans->copies_end : 0;
    loans->copies_end = start + length;
    loans->copies_reach = max_size(loans->copies_reach, loans->copies_end);
    return loans->copies + start;
}

void tcp_copy_fleeting(struct tcp_link *tcp)
{
    struct loans *loans = &tcp->loans;
    if (loans->fleeting_bytes && !loans->copies)
        loans->copies = tcp_map(COPIES_BYTES, tcp->link.peer);
    if (loans->fleeting_bytes && !loans->copies) {
        tcp_abandon(tcp);
        return;
    }
    for (size_t i = max_size(loans->first, loans->first_uncopied); i < loans->end; i++) {
        struct loan *loan = loan_at(tcp, i);
        if (loan->is_fleeting)
            loan->source = memcpy(room_for_copy(tcp, loan->length), loan->source, loan->length);
        loan->is_fleeting = false;
    }
    loans->first_uncopied = loans->end;
    loans->fleeting_bytes = 0;
}

void tcp_free_copies(struct tcp_link *tcp)
{
    if (tcp->loans.copies)
        munmap(tcp->loans.copies, COPIES_BYTES);
}
