// `join-*` and `spawn-*`.

#pragma once

#include <array>
#include <memory>
#include <numeric>

#include "graphs.hpp"
#include "harness.hpp"
#include "peer.hpp"
#include "work.hpp"

struct Tree {
  explicit Tree(std::uint32_t layers)
      : left(layers > 1 ? std::make_unique<Tree>(layers - 1) : nullptr),
        right(layers > 1 ? std::make_unique<Tree>(layers - 1) : nullptr) {}

  std::uint64_t value = 1;
  std::unique_ptr<Tree> left;
  std::unique_ptr<Tree> right;
};

inline std::uint64_t Sum(const Tree* tree) {
  if (tree == nullptr) {
    return 0;
  }
  std::uint64_t left = 0;
  std::uint64_t right = 0;
  peer::Join([&] { left = Sum(tree->left.get()); }, [&] { right = Sum(tree->right.get()); });
  return tree->value + left + right;
}

// Spawns the job that `make_job` returns for each counter.
template <class MakeJob>
void Spawn(std::size_t jobs, double per, MakeJob make_job) {
  std::vector<Runs> all(jobs);
  ServeMean(per, [&] {
    peer::Group group;
    for (Runs& runs : all) {
      group.Spawn(make_job(runs));
    }
    group.Wait();
  });
  CheckEven(all);
}

inline void SpawnEmpty() {
  Spawn(1000, 1000, [](Runs& runs) { return [&runs] { ++runs.count; }; });
}

inline void SpawnMicrosecond() {
  Spawn(1000, 1000, [](Runs& runs) {
    return [&runs] {
      Compute(1);
      ++runs.count;
    };
  });
}

inline void SpawnLarge() {
  Spawn(500, kUs, [](Runs& runs) {
    std::array<std::uint64_t, 15> payload{};
    payload.fill(BlackBox<std::uint64_t>(1));
    const auto job = [payload, &runs] {
      Check(std::accumulate(payload.begin(), payload.end(), std::uint64_t{0}) == 15);
      Compute(12);
      ++runs.count;
    };
    static_assert(sizeof(job) == 128);
    return job;
  });
}

inline void EnterForks(Entries& entries) {
  for (const std::uint32_t layers : {10U, 24U}) {
    entries.push_back({layers == 10 ? "join-small" : "join-large", "left, right", [layers] {
      const Tree tree(layers);
      const std::uint64_t nodes = (std::uint64_t{1} << layers) - 1;
      const auto sum = [&] { Check(Sum(&tree) == nodes); };
      if (layers == 10) {
        ServeMean(static_cast<double>(nodes), sum);
      } else {
        Serve([&] { return Time(sum) / static_cast<double>(nodes); });
      }
    }});
  }
  entries.push_back({"spawn-empty", "", SpawnEmpty});
  entries.push_back({"spawn-1us", "", SpawnMicrosecond});
  entries.push_back({"spawn-large", "", SpawnLarge});
}
