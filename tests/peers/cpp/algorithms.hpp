// The rows of jobs/src/algorithms.rs that have a peer in C++.

#pragma once

#include <array>
#include <numeric>

#include "graphs.hpp"
#include "peer.hpp"
#include "work.hpp"

namespace algorithms {

#ifdef PEER_HAS_ALGORITHMS

struct DrawCall {
  std::uint64_t key;
  std::array<std::uint32_t, 6> arguments;
};

inline std::uint64_t RandomKey(Random& random) {
  const std::uint64_t high = random.Below(1ULL << 32U);
  return high << 32U | random.Below(1ULL << 32U);
}

inline std::uint64_t PackedKey(Random& random) {
  const std::uint64_t pass = random.Below(8) == 0 ? 1 : 0;
  const std::uint64_t shader = random.Below(40);
  const std::uint64_t material = shader * 25 + random.Below(25);
  return pass << 60U | shader << 48U | material << 32U | random.Below(1U << 24U);
}

inline void SortKeys(std::uint64_t (*key)(Random&)) {
  Random random{1};
  std::vector<DrawCall> unsorted(100000);
  for (DrawCall& call : unsorted) {
    call.key = key(random);
  }
  const auto is_less = [](const DrawCall& a, const DrawCall& b) { return a.key < b.key; };
  std::vector<DrawCall> calls;
  ServeMedian(kUs, [&] {
    calls = unsorted;
    const double nanos = Time([&] { peer::Sort(calls, is_less); });
    Check(std::is_sorted(calls.begin(), calls.end(), is_less));
    return nanos;
  });
}

inline void Scan(std::size_t grain) {
  Random random{1};
  std::vector<std::uint32_t> counts(1000000);
  for (std::uint32_t& count : counts) {
    count = static_cast<std::uint32_t>(random.Below(9));
  }
  std::vector<std::uint32_t> offsets(counts.size());
  std::exclusive_scan(counts.begin(), counts.end(), offsets.begin(), 0U);
  std::vector<std::uint32_t> values;
  ServeMedian(kUs, [&] {
    values = counts;
    const double nanos = Time([&] { peer::Scan(values, grain); });
    Check(values == offsets);
    return nanos;
  });
}

#endif

#ifdef PEER_HAS_HANDLES

constexpr std::size_t kJobs = 1000;

using Inputs = std::vector<std::size_t>;

inline std::vector<Inputs> RandomInputs() {
  Random random{1};
  std::vector<Inputs> inputs(kJobs);
  for (std::size_t job = 2; job < kJobs; ++job) {
    const std::size_t first = random.Below(job);
    inputs[job] = {first, (first + 1 + random.Below(job - 1)) % job};
  }
  return inputs;
}

// Calls `frame` with the inputs, and a function that makes each job's work.
template <class Frame>
void Handles(const Frame& frame) {
  const std::vector<Inputs> inputs = RandomInputs();
  std::vector<Runs> runs(kJobs);
  const auto work = [&](std::size_t job) {
    return [count = &runs[job].count] {
      Compute(1);
      ++*count;
    };
  };
  ServeMean(kUs, [&] { frame(inputs, work); });
  CheckEven(runs);
}

inline void AsTheyAreAdded() {
  peer::Handles handles;
  Handles([&](const std::vector<Inputs>& inputs, const auto& work) {
    for (std::size_t job = 0; job < kJobs; ++job) {
      handles.Add(work(job), inputs[job]);
    }
    handles.Wait();
  });
}

inline void AsAGraph() {
  Handles([](const std::vector<Inputs>& inputs, const auto& work) {
    peer::Graph graph;
    for (std::size_t job = 0; job < kJobs; ++job) {
      graph.Add(work(job));
      for (const std::size_t input : inputs[job]) {
        graph.Order(input, job);
      }
    }
    graph.Run();
  });
}

#endif

inline void Enter(Entries& entries) {
#ifdef PEER_HAS_ALGORITHMS
  entries.push_back({"sort-keys/random", "", [] { SortKeys(RandomKey); }});
  entries.push_back({"sort-keys/packed", "", [] { SortKeys(PackedKey); }});
  for (const std::size_t grain : {4096U, 32768U, 262144U}) {
    entries.push_back({"scan", "grain " + std::to_string(grain), [=] { Scan(grain); }});
  }
#endif
#ifdef PEER_HAS_HANDLES
  entries.push_back({"handles", "dependent async", AsTheyAreAdded});
  entries.push_back({"handles", "a new graph", AsAGraph});
#endif
}

}  // namespace algorithms
