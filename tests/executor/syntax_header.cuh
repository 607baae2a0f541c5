// A kernel and its launch in an included header.
#pragma once

template <class T> __global__ void store_from_header(T *to, T value)
{
    extern __shared__ __align__(16) unsigned char raw[];
    T *slot = reinterpret_cast<T *>(raw);
    *slot = value;
    *to = *slot;
}

template <class T> void launch_from_header(T *to, T value)
{
    store_from_header<<<1, 1, sizeof(T)>>>(to, value);
}
