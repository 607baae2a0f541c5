// A sanitizer poisons the gaps between globals, and its versions of libc's calls check or reset
// that poison. So the data is moved by bare system calls, and read by code that it leaves alone.
#include "heap/static_data.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/log.h"
#include "heap/shared.h"

#define UNSANITIZED __attribute__((no_sanitize("address", "thread")))

// An entry of /proc/self/pagemap has one of these set once the page is in memory or in swap.
#define PAGE_PRESENT_OR_SWAPPED (UINT64_C(3) << 62)
#define PAGEMAP_BATCH 512

typedef ElfW(Phdr) program_header;

// The executable, as it was loaded.
struct image {
    uintptr_t bias;
    const program_header *headers;
    int count;
};

struct static_constants static_constants;
static struct static_data data = {.descriptor = -1};

static size_t page_size(void)
{
    return getauxval(AT_PAGESZ);
}

static uintptr_t page_floor(uintptr_t address)
{
    return address / page_size() * page_size();
}

static uintptr_t page_ceiling(uintptr_t address)
{
    return round_up(address, page_size());
}

static int take_first_object(struct dl_phdr_info *info, size_t size, void *image)
{
    (void)size;
    *(struct image *)image = (struct image){info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum};
    return 1;
}

static uintptr_t start_of(const struct image *image, const program_header *header)
{
    return image->bias + header->p_vaddr;
}

static uintptr_t end_of(const struct image *image, const program_header *header)
{
    return start_of(image, header) + header->p_memsz;
}

// Where the part begins that the loader has not made read-only after relocation.
static uintptr_t writable_start(const struct image *image, const program_header *load)
{
    uintptr_t start = start_of(image, load);
    for (int i = 0; i < image->count; i++) {
        const program_header *relro = &image->headers[i];
        if (relro->p_type == PT_GNU_RELRO && page_floor(start_of(image, relro)) <= start)
            start = max_size(start, end_of(image, relro));
    }
    return start;
}

// The large code models spread data over several segments, and tools that rewrite programs add
// writable ones of their own beyond the code. The data is the run of segments, with no code among
// them, that holds .bss.
static void find_data(const struct image *image)
{
    uintptr_t image_start = 0, start = 0, end = 0;
    bool holds_bss = false;
    for (int i = 0; i < image->count; i++) {
        const program_header *load = &image->headers[i];
        if (load->p_type != PT_LOAD)
            continue;
        if (!image_start)
            image_start = start_of(image, load);
        if ((load->p_flags & PF_W) && writable_start(image, load) < end_of(image, load)) {
            start = start ? start : writable_start(image, load);
            end = end_of(image, load);
            holds_bss |= load->p_memsz > load->p_filesz;
        } else if (load->p_flags & PF_X) {
            if (holds_bss)
                break;
            start = end = 0;
        }
    }
    data.base = (char *)page_floor(start); // NOLINT(performance-no-int-to-ptr)
    data.size = page_ceiling(end) - page_floor(start);
    if (start)
        static_constants = (struct static_constants){image_start, page_floor(start) - image_start};
}

// Clips an address to the data, as an offset.
static size_t offset_of(uintptr_t address)
{
    return min_size(max_size(address, (uintptr_t)data.base) - (uintptr_t)data.base, data.size);
}

// Data that stays in place must still be one writable range, or a network card cannot register it.
static void close_gaps(const struct image *image)
{
    size_t covered = 0;
    for (int i = 0; i < image->count; i++) {
        const program_header *load = &image->headers[i];
        if (load->p_type != PT_LOAD)
            continue;
        size_t start = offset_of(page_floor(start_of(image, load)));
        if (start > covered)
            syscall(SYS_mmap, data.base + covered, start - covered, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0L);
        covered = max_size(covered, offset_of(page_ceiling(end_of(image, load))));
    }
    if (mprotect(data.base, data.size, PROT_READ | PROT_WRITE) != 0)
        fatal(NULL, "cannot make the program's static data writable: %s", strerror(errno));
}

// `call` is SYS_pread64 or SYS_pwrite64.
UNSANITIZED static bool transfer(long call, int descriptor, char *base, size_t offset, size_t end)
{
    while (offset < end) {
        long moved = syscall(call, descriptor, base + offset, end - offset, offset);
        if (moved <= 0)
            return false;
        offset += (size_t)moved;
    }
    return true;
}

UNSANITIZED static bool is_zero(const char *bytes, size_t length)
{
    typedef uint64_t __attribute__((may_alias)) word;
    for (size_t i = 0; i < length / sizeof(word); i++)
        if (((const word *)bytes)[i])
            return false;
    return true;
}

// Copies the pages that hold something. With a `pagemap`, one that was never touched is known to be
// zero without reading it, which for a huge array would take seconds.
UNSANITIZED static bool copy_pages(int descriptor, int pagemap, size_t offset, size_t end)
{
    size_t page = page_size();
    while (offset < end) {
        uint64_t entries[PAGEMAP_BATCH];
        size_t count = min_size((end - offset) / page, PAGEMAP_BATCH);
        size_t bytes = count * sizeof(entries[0]);
        size_t position = (uintptr_t)(data.base + offset) / page * sizeof(entries[0]);
        bool known = syscall(SYS_pread64, pagemap, entries, bytes, position) == (long)bytes;
        for (size_t i = 0; i < count; i++, offset += page) {
            if ((known && !(entries[i] & PAGE_PRESENT_OR_SWAPPED)) ||
                is_zero(data.base + offset, page))
                continue;
            if (!transfer(SYS_pwrite64, descriptor, data.base, offset, offset + page))
                return false;
        }
    }
    return true;
}

UNSANITIZED static bool copy_data(const struct image *image, int descriptor, int pagemap)
{
    for (int i = 0; i < image->count; i++) {
        const program_header *load = &image->headers[i];
        if (load->p_type != PT_LOAD)
            continue;
        size_t start = offset_of(page_floor(start_of(image, load)));
        size_t file_end = offset_of(page_ceiling(start_of(image, load) + load->p_filesz));
        size_t end = offset_of(page_ceiling(end_of(image, load)));
        if (!copy_pages(descriptor, -1, start, file_end) ||
            !copy_pages(descriptor, pagemap, file_end, end))
            return false;
    }
    return true;
}

// Puts `mapping` in the data's place in one step.
UNSANITIZED static bool replace_data(void *mapping)
{
    return syscall(SYS_mremap, mapping, data.size, data.size, MREMAP_MAYMOVE | MREMAP_FIXED,
                   data.base) != -1;
}

// A write between the copy and the switch would be lost, so signal handlers wait.
static bool move_data(const struct image *image, int descriptor)
{
    void *shared = mmap(NULL, data.size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (shared == MAP_FAILED)
        return false;
    int pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool moved = copy_data(image, descriptor, pagemap) && replace_data(shared);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!moved)
        munmap(shared, data.size);
    if (pagemap >= 0)
        close(pagemap);
    return moved;
}

static bool is_only_thread(void)
{
    // The folder has a link from each thread's, besides its own two.
    struct stat tasks;
    return stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink == 3;
}

static void share_data(const struct image *image)
{
    if (!is_only_thread()) {
        log_debug("static data stays private, because other threads may be writing to it");
        return;
    }
    int descriptor = shared_create("ferry-static", data.size);
    if (move_data(image, descriptor)) {
        data.descriptor = descriptor;
        return;
    }
    log_debug("static data stays private, because it could not be copied to shared memory");
    close(descriptor);
}

const struct static_data *static_data_prepare(void)
{
    if (data.base)
        return &data;
    struct image image;
    dl_iterate_phdr(take_first_object, &image);
    find_data(&image);
    if (data.size) {
        close_gaps(&image);
        share_data(&image);
    }
    return &data;
}

// The child's private copy, or NULL if it could not be made. It is made before the fork, because
// after it the parent goes on writing.
static _Thread_local char *child_copy;

static bool read_touched_pages(char *copy)
{
    for (off_t end = 0;;) {
        off_t start = lseek(data.descriptor, end, SEEK_DATA);
        if (start < 0)
            return errno == ENXIO;
        end = lseek(data.descriptor, start, SEEK_HOLE);
        if (end < 0 || !transfer(SYS_pread64, data.descriptor, copy, (size_t)start,
                                 min_size((size_t)end, data.size)))
            return false;
    }
}

static void before_fork(void)
{
    child_copy = NULL;
    if (data.descriptor < 0)
        return;
    char *copy = mmap(NULL, data.size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (copy == MAP_FAILED)
        return;
    if (read_touched_pages(copy))
        child_copy = copy;
    else
        munmap(copy, data.size);
}

static void after_fork_in_parent(void)
{
    if (child_copy)
        munmap(child_copy, data.size);
}

UNSANITIZED static void after_fork_in_child(void)
{
    if (data.descriptor < 0)
        return;
    if (!child_copy || !replace_data(child_copy)) {
        static const char message[] =
            "ferry: fork: cannot give the child a copy of the static data; use posix_spawn\n";
        syscall(SYS_write, STDERR_FILENO, message, sizeof(message) - 1);
        _exit(EXIT_FAILURE);
    }
    close(data.descriptor);
    data = (struct static_data){.descriptor = -1};
}

// Registered before the program's own handlers, so that the copy is made after theirs have run, and
// is in place before theirs run in the child.
__attribute__((constructor(101))) static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}
