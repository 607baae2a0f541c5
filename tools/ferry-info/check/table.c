// Prints each pair's figures, and a summary. PE 0 gets one sender's pairs at a time, so that no PE
// needs memory for all of them.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/compiler.h"
#include "check.h"
#include "report.h"

#define TEXT_BYTES 256
#define ROW_FORMAT "%*s  %-*s  %*s  %-*s  %10s  %9s  %s"

struct pair {
    int from;
    int to;
};

// How one figure is spread over the pairs.
struct spread {
    uint64_t counts[FIGURE_CODES];
    figure worst;
    struct pair worst_pair;
};

struct tally {
    uint64_t pairs;
    struct spread latency;
    struct spread bandwidth;
};

// Sums over the network's pairs that one PE is in, as sender or target.
struct pe_tally {
    unsigned pairs;
    double seconds_per_byte;
};

struct unit {
    const char *name;
    double size;
    const char *json_key;
};

static const struct unit microseconds = {"us", 1e3, "round_trip_ns"};
static const struct unit gigabits = {"Gbit/s", 1e9 / 8, "bytes_per_second"};

static struct tally between_nodes;
static struct tally within_nodes;
static struct pe_tally *by_pe;
static int pe_width;
static int host_width;

static void count_figure(struct spread *spread, figure code, bool is_worse, struct pair pair)
{
    spread->counts[code]++;
    if (spread->worst && !is_worse)
        return;
    spread->worst = code;
    spread->worst_pair = pair;
}

static void count_for_pe(int pe, figure bandwidth)
{
    by_pe[pe].pairs++;
    by_pe[pe].seconds_per_byte += 1 / (double)figure_value(bandwidth);
}

static void count_pair(struct pair pair, struct figures figures)
{
    struct tally *tally = on_same_node(pair.from, pair.to) ? &within_nodes : &between_nodes;
    tally->pairs++;
    count_figure(&tally->latency, figures.latency, figures.latency > tally->latency.worst, pair);
    count_figure(&tally->bandwidth, figures.bandwidth, figures.bandwidth < tally->bandwidth.worst,
                 pair);
    if (tally == &within_nodes)
        return;
    count_for_pe(pair.from, figures.bandwidth);
    count_for_pe(pair.to, figures.bandwidth);
}

// Three digits, and no exponent.
static const char *figure_text(figure code, const struct unit *unit, char text[32])
{
    double value = (double)figure_value(code) / unit->size;
    int decimals = 0;
    for (double scaled = value; code && scaled < 99.95; decimals++)
        scaled *= 10;
    snprintf(text, 32, "%.*f", decimals, value);
    return code ? text : "-";
}

static void report_figure(figure code, const struct unit *unit)
{
    if (code)
        report_number(unit->json_key, figure_value(code));
    else
        report_text(unit->json_key, NULL);
}

static void report_pair(struct pair pair)
{
    report_number("from", (unsigned)pair.from);
    report_number("to", (unsigned)pair.to);
}

static void print_json_row(const struct pe_result *all, struct pair pair, struct figures figures)
{
    report_row();
    report_pair(pair);
    report_text("path", on_same_node(pair.from, pair.to) ? "shared memory" : "network");
    report_figure(figures.latency, &microseconds);
    report_figure(figures.bandwidth, &gigabits);
    report_list("rails");
    for (int i = 0; i < MAX_RAILS; i++)
        if (figures.rails >> i & 1)
            report_text(NULL, all[pair.from].rails[i]);
    report_close();
    report_close();
}

static const char *rails_text(const struct pe_result *sender, unsigned rails,
                              char text[sizeof sender->rails + 1])
{
    char *end = text;
    *end = '\0';
    for (int i = 0; i < MAX_RAILS; i++)
        if (rails >> i & 1)
            end = stpcpy(stpcpy(end, end > text ? "," : ""), sender->rails[i]);
    return text;
}

static void print_text_row(const struct pe_result *all, struct pair pair, struct figures figures)
{
    char cells[4][32];
    char names[sizeof all->rails + 1];
    snprintf(cells[0], sizeof cells[0], "%d", pair.from);
    snprintf(cells[1], sizeof cells[1], "%d", pair.to);
    const char *rails = rails_text(&all[pair.from], figures.rails, names);
    if (on_same_node(pair.from, pair.to))
        rails = "shared memory";
    report_line(
        ROW_FORMAT, pe_width, cells[0], host_width, all[pair.from].host, pe_width, cells[1],
        host_width, all[pair.to].host, figure_text(figures.latency, &microseconds, cells[2]),
        figure_text(figures.bandwidth, &gigabits, cells[3]), figures.bandwidth ? rails : "FAILED");
}

static void print_heading(const struct pe_result *all)
{
    pe_width = (int)max_size(strlen("from"), (size_t)snprintf(NULL, 0, "%d", job.n_pes - 1));
    host_width = (int)strlen("host");
    for (int pe = 0; pe < job.n_pes; pe++)
        host_width = (int)max_size((size_t)host_width, strlen(all[pe].host));
    report_line(ROW_FORMAT, pe_width, "from", host_width, "host", pe_width, "to", host_width,
                "host", "latency us", gigabits.name, "rails");
}

static void report_sender(const struct pe_result *all, int from, struct figures *outgoing)
{
    // A pair may have failed after it was measured.
    for (int i = 0; i < all[from].failures && i < MAX_NAMED; i++)
        outgoing[all[from].peers[i]] = (struct figures){0};
    for (struct pair pair = {from, 0}; pair.to < job.n_pes; pair.to++) {
        if (pair.to == from)
            continue;
        (report_is_json() ? print_json_row : print_text_row)(all, pair, outgoing[pair.to]);
        if (outgoing[pair.to].bandwidth)
            count_pair(pair, outgoing[pair.to]);
    }
}

// The text has them in each row.
static void report_hosts(const struct pe_result *all)
{
    report_list("hosts");
    for (int pe = 0; pe < job.n_pes; pe++)
        report_text(NULL, all[pe].host);
    report_close();
}

static void begin_table(const struct pe_result *all)
{
    by_pe = must_allocate((size_t)job.n_pes, sizeof *by_pe);
    if (report_is_json())
        report_hosts(all);
    report_list("pairs");
    if (!report_is_json() && job.n_pes > 1)
        print_heading(all);
}

void table_report_pairs(const struct pe_result *all, const struct figures *incoming)
{
    struct figures *outgoing = must_allocate((size_t)job.n_pes, sizeof *outgoing);
    if (job.pe == 0)
        begin_table(all);
    for (int from = 0; from < job.n_pes; from++) {
        boot_allgather(&incoming[from], sizeof *incoming, outgoing);
        if (job.pe == 0)
            report_sender(all, from, outgoing);
    }
    if (job.pe == 0)
        report_close();
    free(outgoing);
}

// The lower of the two, if the count is even.
static figure median(const struct spread *spread, uint64_t pairs)
{
    figure code = 0;
    for (uint64_t seen = 0; 2 * seen < pairs;)
        seen += spread->counts[++code];
    return code;
}

// A line of the summary. It is about a pair, about the PE `who.from` if `who.to` is -1, or about
// nobody if both are.
static void report_finding(const struct pe_result *all, const char *name, figure code,
                           const struct unit *unit, struct pair who)
{
    if (report_is_json()) {
        report_group(name);
        report_figure(code, unit);
        if (who.to >= 0)
            report_pair(who);
        else if (who.from >= 0)
            report_number("pe", (unsigned)who.from);
        report_close();
        return;
    }
    char number[32];
    char text[TEXT_BYTES];
    int used = snprintf(text, sizeof text, "%s %s", figure_text(code, unit, number), unit->name);
    if (who.from >= 0)
        used += snprintf(text + used, sizeof text - (size_t)used, ", PE %d (%s)", who.from,
                         all[who.from].host);
    if (who.to >= 0)
        snprintf(text + used, sizeof text - (size_t)used, " -> PE %d (%s)", who.to,
                 all[who.to].host);
    report_text(name, text);
}

// A bad cable slows every pair of its PE, and so this tells which end of a slow pair is at fault.
static void report_slowest_pe(const struct pe_result *all)
{
    int slowest = -1;
    double lowest = 0;
    for (int pe = 0; pe < job.n_pes; pe++) {
        double mean = by_pe[pe].pairs ? by_pe[pe].pairs / by_pe[pe].seconds_per_byte : 0;
        if (by_pe[pe].pairs && (slowest < 0 || mean < lowest)) {
            slowest = pe;
            lowest = mean;
        }
    }
    report_finding(all, "slowest_pe", figure_of((uint64_t)lowest), &gigabits,
                   (struct pair){slowest, -1});
}

static void report_tally(const struct pe_result *all, const char *name, const struct tally *tally)
{
    const struct pair nobody = {-1, -1};
    const struct spread *latency = &tally->latency;
    const struct spread *bandwidth = &tally->bandwidth;
    if (!tally->pairs) {
        report_text(name, NULL);
        return;
    }
    report_group(name);
    report_number("pairs", tally->pairs);
    report_finding(all, "median_latency", median(latency, tally->pairs), &microseconds, nobody);
    report_finding(all, "worst_latency", latency->worst, &microseconds, latency->worst_pair);
    report_finding(all, "median_bandwidth", median(bandwidth, tally->pairs), &gigabits, nobody);
    report_finding(all, "worst_bandwidth", bandwidth->worst, &gigabits, bandwidth->worst_pair);
    if (tally == &between_nodes)
        report_slowest_pe(all);
    report_close();
}

static void report_method(const struct pe_result *all)
{
    unsigned crowded = 0;
    for (int pe = 0; pe < job.n_pes; pe++)
        crowded += !all[pe].has_core;
    report_group("measured");
    report_text("memory", "the host's, not a GPU's");
    report_text("latency", "a round trip of 8 bytes, there and back");
    report_text("bandwidth", "one way, in writes of up to 256 KiB");
    report_text("other_traffic", "other PEs' pairs, which may share a NIC or a switch");
    report_number("pes_without_a_core", crowded);
    report_text("caution",
                crowded ? "PEs waited for cores, so the figures understate the hardware" : NULL);
    report_close();
}

void table_report_summary(const struct pe_result *all)
{
    report_method(all);
    report_tally(all, "within_nodes", &within_nodes);
    report_tally(all, "between_nodes", &between_nodes);
    free(by_pe);
}
