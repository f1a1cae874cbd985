// A profiling workload: heavily inlined C++ that parses, indexes and sorts synthetic log lines.
#include <algorithm>
#include <chrono>
#include <climits>
#include <cstdio>
#include <map>
#include <random>
#include <regex>
#include <sstream>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

struct Entry {
    std::string host, path;
    int status;
};

static std::vector<std::string> make_lines(std::mt19937 &rng, int count)
{
    std::vector<std::string> lines;
    for (int i = 0; i < count; i++) {
        std::ostringstream out;
        out << "host" << rng() % 300 << " GET /item/" << rng() % 5000 << ' '
            << 200 + rng() % 4 * 100;
        lines.push_back(out.str());
    }
    return lines;
}

static std::vector<Entry> parse(const std::vector<std::string> &lines)
{
    std::regex pattern(R"((\w+) GET (\S+) (\d+))");
    std::vector<Entry> entries;
    for (const auto &line : lines)
        if (std::smatch m; std::regex_match(line, m, pattern))
            entries.push_back({m[1], m[2], std::stoi(m[3])});
    return entries;
}

static size_t index_entries(std::vector<Entry> entries)
{
    std::stable_sort(entries.begin(), entries.end(),
                     [](auto &a, auto &b) { return a.path < b.path; });
    std::map<std::string, std::unordered_map<std::string, int>> hits;
    for (const auto &e : entries)
        hits[e.host][e.path] += e.status;
    return hits.size();
}

// Two threads each run for SECONDS seconds, or for ROUNDS rounds, which is a fixed amount of work.
int main(int argc, char **argv)
{
    bool by_rounds = argc == 3 && std::string(argv[1]) == "--rounds";
    if (argc != 2 && !by_rounds) {
        std::fputs("usage: logmill SECONDS | logmill --rounds ROUNDS\n", stderr);
        return 2;
    }
    using Clock = std::chrono::steady_clock;
    int amount = std::atoi(argv[argc - 1]), rounds = by_rounds ? amount : INT_MAX;
    auto end = by_rounds ? Clock::time_point::max() : Clock::now() + std::chrono::seconds(amount);
    auto work = [end, rounds](unsigned seed) {
        std::mt19937 rng(seed);
        size_t total = 0;
        for (int round = 0; round < rounds && Clock::now() < end; round++)
            total += index_entries(parse(make_lines(rng, 20000)));
        std::printf("%zu\n", total);
    };
    std::thread other(work, 2);
    work(1);
    other.join();
}
