// Checks strided puts and gets of every width, at each scope, with strides of either sign and none.
#include <cstring>

#include <shmemx.h>

#include "suite.cuh"

// One group's transfer, in bytes but for the strides. Group g talks to the PE g places to the
// right.
struct Shape {
    ptrdiff_t dst, sst;
    size_t count, width;
    size_t dest, source; // the first elements' places
};

using Bytes = std::vector<unsigned char>;

// As a stream call does, it gives the core a width that only the running kernel knows.
template <class Core>
__global__ void move(Scope scope, bool put, const Shape *shapes, unsigned char *dest,
                     const unsigned char *source)
{
    Group group(scope);
    Shape mine = shapes[group.number];
    const ferry_device::Route route(FERRY_CALL, SHMEM_DEVICE_CTX_DEFAULT, neighbour(group.number));
    if (put)
        ferry_device::put_strided<Core>(route, dest + mine.dest, source + mine.source, mine.dst,
                                        mine.sst, mine.count, mine.width);
    else
        ferry_device::get_strided<Core>(route, dest + mine.dest, source + mine.source, mine.dst,
                                        mine.sst, mine.count, mine.width);
}

// Appends room for one side to an array of `*total` bytes, and returns its first element's place.
static size_t make_room(const Shape &shape, ptrdiff_t stride, size_t skew, size_t *total)
{
    size_t reach = shape.count ? (shape.count - 1) * (size_t)std::abs(stride) * shape.width : 0;
    size_t lowest = *total + skew;
    *total += (reach + shape.width + 47) / 16 * 16;
    return lowest + (stride < 0 ? reach : 0);
}

// The lengths are packed bytes, around a lane's chunk and a warp's. The long strides are beyond
// those at which a get reads the gaps too. The tables' sizes have no common factor.
static std::vector<Shape> lay_out(int groups, size_t first, size_t *total)
{
    static const size_t widths[] = {4, 1, 16, 2, 8}, lengths[] = {0, 1, 48, 300, 784, 1, 16400};
    static const ptrdiff_t strides[][2] = {{2, 3},   {1, 2}, {3, 1},   {1, 1},  {-2, 1},   {1, -3},
                                           {-1, -1}, {2, 0}, {-3, -2}, {-1, 2}, {523, 517}};
    std::vector<Shape> shapes;
    *total = 16;
    for (size_t i = first; i < first + groups; i++) {
        const ptrdiff_t *both = strides[i % std::size(strides)];
        size_t width = widths[i % std::size(widths)], length = lengths[i % std::size(lengths)];
        size_t count = (length + width - 1) / width;
        Shape shape = {both[0], both[1], both[0] > 9 ? count % 32 : count, width, 0, 0};
        if (shape.count == 1)
            shape.dst = shape.sst = -((ptrdiff_t)1 << 40);
        shape.dest = make_room(shape, shape.dst, i % 13 == 1 ? 3 : 0, total);
        shape.source = make_room(shape, shape.sst, i % 13 == 2 ? 4 : 0, total);
        shapes.push_back(shape);
    }
    return shapes;
}

// Never 0, which is what lies in the gaps of dest.
static unsigned char pattern(int pe, size_t at)
{
    return (unsigned char)(1 + (at + at / 251 * 3 + (size_t)pe * 29) % 255);
}

static Bytes expected(const std::vector<Shape> &shapes, size_t total, bool put)
{
    Bytes bytes(total);
    int pes = shmem_n_pes();
    for (int group = 0; group < (int)shapes.size(); group++) {
        const Shape &shape = shapes[group];
        int pe = (shmem_my_pe() + (put ? -group : group) % pes + pes) % pes;
        for (size_t i = 0; i < shape.count; i++)
            for (size_t k = 0; k < shape.width; k++)
                bytes[shape.dest + i * shape.dst * shape.width + k] =
                    pattern(pe, shape.source + i * shape.sst * shape.width + k);
    }
    return bytes;
}

template <class Core>
static void run_round(Scope scope, int groups, int blocks, dim3 threads, size_t first)
{
    size_t total;
    std::vector<Shape> shapes = lay_out(groups, first, &total);
    Bytes filled(total);
    for (size_t at = 0; at < total; at++)
        filled[at] = pattern(shmem_my_pe(), at);
    Buffer<Shape> table(groups, PRIVATE);
    table.write(shapes);
    for (bool put : {true, false}) {
        Buffer<unsigned char> dest(total, put ? HEAP : PRIVATE),
            source(total, put ? PRIVATE : HEAP);
        source.write(filled);
        settle();
        move<Core><<<blocks, threads>>>(scope, put, table.get(), dest.get(), source.get());
        settle();
        CHECK(dest.read() == expected(shapes, total, put));
    }
}

// Each shape ends in a partial warp. Each scope meets every pair of strides with every length.
CASE(strides)
{
    run_round<ferry_device::Thread>(THREAD, 77, 1, dim3(7, 11), 0);
    run_round<ferry_device::Warp>(WARP, 78, 26, dim3(7, 5, 2), 77);
    run_round<ferry_device::Block>(BLOCK, 77, 77, dim3(14, 5), 155);
}

// Even places of `buffers` get this PE's values, backwards, and `back` gets them from there.
__global__ void put_and_get(Scope scope, long *buffers, const long *values, long *back, int count)
{
    long *last = buffers + 2 * (count - 1);
    if (scope == THREAD) {
        shmemg_long_iput(last, values, -2, 1, count, neighbour(1));
        shmemg_quiet();
        shmemg_long_iget(back + count - 1, buffers, -1, 2, count, neighbour(1));
    } else {
        shmemg_long_iput_tg(last, values, -2, 1, count, neighbour(1));
        shmemg_quiet_tg();
        shmemg_long_iget_tg(back + count - 1, buffers, -1, 2, count, neighbour(1));
    }
}

// Each element is symmetric, but no one buffer holds them all, and the gap after each is in none.
CASE_WITH(CASE_NOT_IN_ALL, strides_across_buffers)
{
    const int count = 100, starts[] = {0, 1, 38, count};
    std::vector<long> sent(count), wanted(2 * count);
    for (int i = 0; i < count; i++) {
        sent[i] = 1 + i + count * shmem_my_pe();
        wanted[2 * (count - 1 - i)] =
            1 + i + count * ((shmem_my_pe() + shmem_n_pes() - 1) % shmem_n_pes());
    }
    Buffer<long> values(count);
    values.write(sent);
    for (Scope scope : {THREAD, BLOCK}) {
        Buffer<long> buffers(2 * count, PRIVATE), back(count, PRIVATE);
        shmemx_buffer_t handles[std::size(starts) - 1];
        for (size_t i = 0; i < std::size(handles); i++)
            CHECK(!shmemx_buffer_register_symmetric(
                buffers.get() + 2 * starts[i], (2 * (starts[i + 1] - starts[i]) - 1) * sizeof(long),
                &handles[i]));
        put_and_get<<<1, scope == THREAD ? 1 : 40>>>(scope, buffers.get(), values.get(), back.get(),
                                                     count);
        settle();
        CHECK(buffers.read() == wanted && back.read() == sent);
        for (shmemx_buffer_t handle : handles)
            CHECK(!shmemx_buffer_unregister(handle));
    }
}
