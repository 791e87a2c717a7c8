// Taskflow in the graph rows. It speaks the protocol of harness/src/lib.rs, and its shapes are those
// of jobs/src/graphs.rs.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <string>
#include <taskflow/taskflow.hpp>
#include <utility>
#include <vector>

namespace {

struct alignas(64) Runs {
  std::uint64_t count = 0;
};

using Edges = std::vector<std::pair<std::size_t, std::size_t>>;

constexpr std::array<const char*, 3> kRows = {"graph-frame", "graph-chain", "graph-wave"};
constexpr std::array<std::size_t, 3> kNodes = {8, 1000, 1024};

Edges EdgesOf(std::size_t row) {
  if (row == 0) {
    return {{0, 1}, {0, 2}, {0, 3}, {1, 4}, {2, 4}, {3, 4}, {4, 5}, {4, 6}, {5, 7}, {6, 7}};
  }
  Edges edges;
  for (std::size_t at = 1; at < kNodes.at(row); ++at) {
    if (row == 1 || at % 32 > 0) {
      edges.emplace_back(at - 1, at);
    }
    if (row == 2 && at >= 32) {
      edges.emplace_back(at - 32, at);
    }
  }
  return edges;
}

double Repeat(tf::Executor& executor, tf::Taskflow& flow, std::uint32_t times) {
  const auto began = std::chrono::steady_clock::now();
  for (std::uint32_t run = 0; run < times; ++run) {
    executor.corun(flow);
  }
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - began).count();
}

// As `harness::mean`.
double Mean(tf::Executor& executor, tf::Taskflow& flow) {
  std::uint32_t times = 1;
  double spent = 0;
  while (spent < 8e6) {
    const double batch = Repeat(executor, flow, times);
    spent += batch;
    times *= batch < 0.7e6 ? 2 : 1;
  }
  std::vector<double> batches;
  spent = 0;
  while (spent < 5e6) {
    batches.push_back(Repeat(executor, flow, times));
    spent += batches.back();
  }
  std::sort(batches.begin(), batches.end());
  return batches.at((batches.size() - 1) / 2) / times;
}

bool Serve(std::size_t row) {
  std::vector<Runs> runs(kNodes.at(row));
  tf::Taskflow flow;
  std::vector<tf::Task> tasks;
  tasks.reserve(runs.size());
  for (Runs& node : runs) {
    tasks.push_back(flow.emplace([&node] { ++node.count; }));
  }
  for (const auto& [from, to] : EdgesOf(row)) {
    tasks.at(from).precede(tasks.at(to));
  }
  tf::Executor executor(2);
  // It is fastest when run from one of its own workers.
  executor.silent_async([&] {
    std::cout << "ready" << std::endl;
    for (std::string line; std::getline(std::cin, line);) {
      std::cout << Mean(executor, flow) / static_cast<double>(runs.size()) << std::endl;
    }
  });
  executor.wait_for_all();
  const std::uint64_t frames = runs.front().count;
  return frames > 0 &&
         std::all_of(runs.begin(), runs.end(), [&](const Runs& node) { return node.count == frames; });
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 1) {
    return Serve(std::stoul(argv[1])) ? 0 : 1;
  }
  for (const char* row : kRows) {
    std::cout << row << "\tTaskflow\t\n";
  }
  return 0;
}
