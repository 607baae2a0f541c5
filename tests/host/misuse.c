// Checks that each wrong use of the host API ends the job, or with an argument (returned.h) that
// its error returns. CMakeLists.txt has the message for each.
#include "host/harness.h"
#include "support/returned.h"

static long word, words[4];
static uint64_t signal_word;
static const long constant = 1;

static shmem_ctx_t destroyed_context(void)
{
    shmem_ctx_t ctx, successor;
    shmem_ctx_create(0, &ctx);
    shmem_ctx_destroy(ctx);
    shmem_ctx_create(0, &successor);
    return ctx;
}

static shmem_ctx_t context_of_destroyed_team(void)
{
    shmem_team_t team;
    shmem_ctx_t ctx = reversed_context(&team);
    shmem_team_destroy(team);
    return ctx;
}

static shmem_ctx_t context_of_own_pe(void)
{
    shmem_team_t row, column;
    shmem_ctx_t ctx;
    shmem_team_split_2d(SHMEM_TEAM_WORLD, 1, NULL, 0, &row, NULL, 0, &column);
    shmem_team_create_ctx(row, 0, &ctx);
    return ctx;
}

static shmem_ctx_t context_from_before_finalize(void)
{
    shmem_ctx_t ctx;
    shmem_init();
    shmem_ctx_create(0, &ctx);
    shmem_finalize();
    return ctx;
}

static void *private_block(void)
{
    static void *volatile block; // keeps it from counting as a leak
    return block = calloc(1, 8);
}

static void *misaligned(void)
{
    return (char *)words + 2;
}

// Another block follows it at once.
static long *block_of(size_t count)
{
    long *block = shmem_calloc(count, sizeof(long));
    shmem_malloc(1024);
    return block;
}

// A new block of the same size would take its place.
static long *freed_block(void)
{
    long *block = block_of(8);
    shmem_free(block);
    block_of(8);
    return block;
}

// More than FERRY_CHECK holds back at a time.
static long *freed_after_many(void)
{
    for (int i = 0; i < 600; i++)
        shmem_free(shmem_malloc(8));
    return freed_block();
}

static long *block_before_it_moved(void)
{
    long *block = block_of(8);
    shmem_realloc(block, 4096);
    return block;
}

static void free_twice(void)
{
    long *block = block_of(8);
    shmem_free(block);
    shmem_free(block);
}

static void free_different_blocks(void)
{
    long *blocks[] = {block_of(1), block_of(1)};
    shmem_free(blocks[me]);
}

#define MISUSE(name, ...) MISTAKE(0, misuse_##name, __VA_ARGS__)
#define BARE_MISUSE(name, ...) MISTAKE(CASE_STARTS_ITSELF, misuse_##name, __VA_ARGS__)

BARE_MISUSE(put_before_init, shmem_long_p(&word, 1, 0))
BARE_MISUSE(query_before_init, shmem_my_pe())
BARE_MISUSE(malloc_before_init, shmem_malloc(8))
BARE_MISUSE(wait_before_init, shmem_long_wait_until(&word, SHMEM_CMP_EQ, 0))
BARE_MISUSE(quiet_after_finalize, shmem_init(), shmem_finalize(), shmem_quiet())
BARE_MISUSE(context_after_finalize, shmem_ctx_long_g(context_from_before_finalize(), &word, 0))
BARE_MISUSE(finalize_twice, shmem_init(), shmem_finalize(), shmem_finalize())
BARE_MISUSE(thread_level, shmem_init_thread(7, &(int){0}))

MISUSE(pe_too_high, shmem_long_p(&word, 1, 9))
MISUSE(pe_negative, shmem_long_atomic_fetch_add(&word, 1, -1))
MISUSE(pe_outside_team, shmem_ctx_long_p(context_of_own_pe(), &word, 1, 1))
MISUSE(pe_in_quiet, shmem_pe_quiet((int[]){0, 4}, 2))

MISUSE(put_to_stack, shmem_long_put(&(long){0}, &word, 1, 0))
MISUSE(get_from_malloc, shmem_getmem(&word, private_block(), 8, 0))
MISUSE(put_to_constant, shmem_long_p((long *)&constant, 1, 0))
MISUSE(wait_on_stack, shmem_int_wait_until(&(int){0}, SHMEM_CMP_EQ, 1))
MISUSE(signal_on_stack,
       shmem_putmem_signal(&word, &word, 8, &(uint64_t){0}, 1, SHMEM_SIGNAL_SET, 0))
MISUSE(past_heap, shmem_putmem(shmem_malloc(8), &word, (size_t)1 << 46, 0))
MISUSE(past_static_data, shmem_long_iget(words, words, 1, (ptrdiff_t)1 << 30, 2, 0))
MISUSE(null_source, shmem_long_put(&word, NULL, 1, 0))
MISUSE(null_fetch, shmem_long_atomic_fetch_nbi(NULL, &word, 0))

MISUSE(count_overflow, shmem_long_put(words, words, (size_t)-1, 0))
MISUSE(stride_overflow, shmem_long_iput(words, words, PTRDIFF_MAX / 4, 1, 2, 0))
MISUSE(blocks_overlap, shmem_long_ibput(words, words, 1, 2, 2, 2, 0))

MISUSE(misaligned_atomic, shmem_int_atomic_add(misaligned(), 1, 0))
MISUSE(misaligned_wait, shmem_long_test(misaligned(), SHMEM_CMP_EQ, 0))
MISUSE(comparison, shmem_long_wait_until(&word, SHMEM_SIGNAL_SET, 0))
MISUSE(signal_operator, shmem_long_put_signal(&word, words, 1, &signal_word, 1, SHMEM_CMP_EQ, 0))

MISUSE(invalid_context, shmem_ctx_long_p(SHMEM_CTX_INVALID, &word, 1, 0))
MISUSE(destroyed_context, shmem_ctx_quiet(destroyed_context()))
MISUSE(destroyed_team, shmem_ctx_long_g(context_of_destroyed_team(), &word, 0))
MISUSE(destroy_default, shmem_ctx_destroy(SHMEM_CTX_DEFAULT))

MISUSE(alignment, shmem_align(24, 8))
MISUSE(free_of_static, shmem_free(&word))
MISUSE(free_of_middle, shmem_free(block_of(32) + 8))
MISUSE(free_twice, free_twice())
MISUSE(realloc_of_malloc, shmem_realloc(private_block(), 16))
MISUSE(sizes_differ, shmem_malloc(8 + me))
MISUSE(new_sizes_differ, shmem_realloc(block_of(1), 16 + me))
MISUSE(frees_differ, free_different_blocks())
MISUSE(lock_twice, shmem_set_lock(&word), shmem_set_lock(&word), shmem_clear_lock(&word))
MISUSE(lock_not_held, shmem_clear_lock(&word))
MISUSE(lock_not_zero, word = 5, shmem_set_lock(&word))

// With FERRY_TIMEOUT, the report says what was awaited.
MISUSE(endless_wait, words[0] = -7, shmem_long_wait_until(words, SHMEM_CMP_GE, 3))
MISUSE(endless_wait_all, words[0] = 1, shmem_long_wait_until_all(words, 4, NULL, SHMEM_CMP_EQ, 1))

// These need FERRY_CHECK.
MISUSE(put_past_block, shmem_long_put(block_of(3), words, 4, right))
MISUSE(element_after_block, shmem_long_p(block_of(8) + 8, 1, right))
MISUSE(atomic_after_block, shmem_long_atomic_inc(block_of(3) + 3, right))
MISUSE(get_past_local_block, shmem_long_get(block_of(3), words, 4, right))
MISUSE(strided_past_block, shmem_long_iput(block_of(8), words, 4, 1, 3, right))
MISUSE(past_shrunk_block, shmem_long_g((long *)shmem_realloc(block_of(8), 8) + 1, right))
MISUSE(collect_past_block, shmem_long_fcollect(SHMEM_TEAM_WORLD, block_of(7), words, 4))
MISUSE(outside_any_block, shmem_long_g(block_of(1) + 4096, right))
MISUSE(get_after_free, shmem_long_g(freed_block(), right))
MISUSE(put_from_freed,
       shmem_long_put_signal(words, freed_block(), 1, &signal_word, 1, SHMEM_SIGNAL_SET, right))
MISUSE(get_after_many_frees, shmem_long_g(freed_after_many(), right))
MISUSE(wait_after_free, shmem_long_test(freed_block(), SHMEM_CMP_EQ, 0))
MISUSE(use_after_realloc, shmem_long_p(block_before_it_moved(), 1, right))
MISUSE(free_after_reuse, shmem_free(freed_block()))
