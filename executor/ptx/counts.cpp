#include "counts.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "interpreter.h"
#include "runtime/thread.h"

namespace ferry_ptx
{
namespace
{

// A singleton, so that it still exists when the counts are printed at exit.
struct Totals {
    std::mutex lock;
    std::map<std::string, Counts> by_kernel;
    Counts untaken;
};

using ferry_cpu::singleton;

void add_sums(Counts &total, const Counts &counts)
{
    total.launches += counts.launches;
    total.instructions += counts.instructions;
    for (size_t scope = 0; scope < total.fences.size(); scope++)
        total.fences[scope] += counts.fences[scope];
    total.host_reads += counts.host_reads;
    total.host_bytes += counts.host_bytes;
    total.peer_bytes += counts.peer_bytes;
}

} // namespace

void Counts::add_beside(const Counts &other)
{
    add_sums(*this, other);
    load_rounds = std::max(load_rounds, other.load_rounds);
    blocks += other.blocks;
    bytes_in_flight += other.bytes_in_flight;
}

void Counts::add_after(const Counts &other)
{
    add_sums(*this, other);
    load_rounds += other.load_rounds;
    blocks = std::max(blocks, other.blocks);
    bytes_in_flight = std::max(bytes_in_flight, other.bytes_in_flight);
    parameter_bytes = std::max(parameter_bytes, other.parameter_bytes);
}

void add_launch(const std::string &kernel, const Counts &counts)
{
    std::lock_guard held(singleton<Totals>().lock);
    singleton<Totals>().by_kernel[kernel].add_after(counts);
    singleton<Totals>().untaken.add_after(counts);
}

Counts take_counts()
{
    std::lock_guard held(singleton<Totals>().lock);
    return std::exchange(singleton<Totals>().untaken, {});
}

std::vector<std::string> kernel_counts()
{
    using std::to_string;
    std::lock_guard held(singleton<Totals>().lock);
    std::vector<std::string> lines;
    for (const auto &[kernel, total] : singleton<Totals>().by_kernel)
        lines.push_back(
            "kernel " + kernel + ": launches " + to_string(total.launches) + ", instructions " +
            to_string(total.instructions) + ", fences " + to_string(total.fences[0]) + " block " +
            to_string(total.fences[1]) + " GPU " + to_string(total.fences[2]) +
            " system, host reads " + to_string(total.host_reads) + ", bytes written " +
            to_string(total.host_bytes) + " to host " + to_string(total.peer_bytes) +
            " to peers, load rounds " + to_string(total.load_rounds) + ", most blocks " +
            to_string(total.blocks) + ", most bytes in flight " + to_string(total.bytes_in_flight));
    return lines;
}

} // namespace ferry_ptx
