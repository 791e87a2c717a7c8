// `join-*` and `spawn-*`, through task groups.

#pragma once

#include <memory>

#include "graphs.hpp"
#include "harness.hpp"

struct Tree {
  explicit Tree(std::uint32_t layers)
      : left(layers > 1 ? std::make_unique<Tree>(layers - 1) : nullptr),
        right(layers > 1 ? std::make_unique<Tree>(layers - 1) : nullptr) {}

  std::uint64_t value = 1;
  std::unique_ptr<Tree> left;
  std::unique_ptr<Tree> right;
};

inline std::uint64_t Sum(tf::Executor& executor, const Tree* tree) {
  if (tree == nullptr) {
    return 0;
  }
  std::uint64_t right = 0;
  tf::TaskGroup group = executor.task_group();
  group.silent_async([&] { right = Sum(executor, tree->right.get()); });
  const std::uint64_t left = Sum(executor, tree->left.get());
  group.corun();
  return tree->value + left + right;
}

template <std::uint32_t kRounds>
void Spawn(tf::Executor& executor) {
  std::vector<Runs> all(1000);
  ServeMean(1000, [&] {
    tf::TaskGroup group = executor.task_group();
    for (Runs& runs : all) {
      group.silent_async([&runs] {
        if constexpr (kRounds > 0) {
          BlackBox(Churn(BlackBox<std::uint64_t>(1), BlackBox(kRounds)));
        }
        ++runs.count;
      });
    }
    group.corun();
  });
  CheckEven(all);
}

inline void EnterForks(Entries& entries) {
  for (const std::uint32_t layers : {10U, 24U}) {
    entries.push_back({layers == 10 ? "join-small" : "join-large", "left, right",
                       [layers](tf::Executor& executor) {
      const Tree tree(layers);
      const std::uint64_t nodes = (std::uint64_t{1} << layers) - 1;
      const auto sum = [&] { Check(Sum(executor, &tree) == nodes); };
      if (layers == 10) {
        ServeMean(static_cast<double>(nodes), sum);
      } else {
        Serve([&] { return Time(sum) / static_cast<double>(nodes); });
      }
    }});
  }
  entries.push_back({"spawn-empty", "", Spawn<0>});
  entries.push_back({"spawn-1us", "", Spawn<kRounds16Ns * 62>});
}
