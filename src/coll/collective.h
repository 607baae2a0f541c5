// The collectives that move data in host memory. src/api calls them, on the program's thread, which
// they block. Each checks its arguments. No PE's `dest` is written before that PE has made the
// call. A call that is refused has not been entered. After any other error the job has failed, and
// `dest` is undefined.
#pragma once

#include "coll/combine.h"
#include "coll/team.h"

// With `fill_root` false, the root's `dest` is left alone.
enum status coll_broadcast(const char *call, struct team *team, void *dest, const void *source,
                           size_t length, int root, bool fill_root);

// `length` is one PE's block. Only in coll_collect may it differ between PEs.
enum status coll_collect(const char *call, struct team *team, void *dest, const void *source,
                         size_t length);
enum status coll_fcollect(const char *call, struct team *team, void *dest, const void *source,
                          size_t length);
enum status coll_gather(const char *call, struct team *team, void *dest, const void *source,
                        size_t length, int root);
enum status coll_scatter(const char *call, struct team *team, void *dest, const void *source,
                         size_t length, int root);

// Each PE has `count` elements of `size` bytes for each other. Strides are in elements.
enum status coll_alltoall(const char *call, struct team *team, void *dest, const void *source,
                          ptrdiff_t dest_stride, ptrdiff_t source_stride, size_t count,
                          size_t size);

// Where each member's block lies in an array, by rank, in bytes.
struct splits {
    const size_t *offsets;
    const size_t *lengths;
};

enum status coll_alltoall_uneven(const char *call, struct team *team, void *dest,
                                 struct splits to_receive, const void *source,
                                 struct splits to_send);

enum status coll_reduce(const char *call, struct team *team, void *dest, const void *source,
                        size_t count, struct reducer reducer);
enum status coll_reduce_root(const char *call, struct team *team, void *dest, const void *source,
                             size_t count, struct reducer reducer, int root);
// `count` is one PE's part of the result.
enum status coll_reduce_scatter(const char *call, struct team *team, void *dest, const void *source,
                                size_t count, struct reducer reducer);
// The reducer is a sum.
enum status coll_scan(const char *call, struct team *team, void *dest, const void *source,
                      size_t count, struct reducer reducer, bool inclusive);
