// `graph-*`, with the shapes of jobs/src/graphs.rs.

#pragma once

#include <utility>

#include "harness.hpp"
#include "peer.hpp"

struct alignas(64) Runs {
  std::uint64_t count = 0;
};

inline void CheckEven(const std::vector<Runs>& all) {
  const auto is_even = [&](const Runs& runs) { return runs.count == all.front().count; };
  Check(all.front().count > 0 && std::all_of(all.begin(), all.end(), is_even));
}

using Edges = std::vector<std::pair<std::size_t, std::size_t>>;

inline Edges Grid(std::size_t width, std::size_t nodes) {
  Edges edges;
  for (std::size_t at = 1; at < nodes; ++at) {
    if (at % width > 0) {
      edges.emplace_back(at - 1, at);
    }
    if (at >= width) {
      edges.emplace_back(at - width, at);
    }
  }
  return edges;
}

inline void EnterGraph(Entries& entries, const std::string& row, const Edges& edges) {
  entries.push_back({row, "", [edges] {
    std::vector<Runs> runs(edges.back().second + 1);
    peer::Graph graph;
    for (Runs& node : runs) {
      graph.Add([&node] { ++node.count; });
    }
    for (const auto& [from, to] : edges) {
      graph.Order(from, to);
    }
    ServeMean(static_cast<double>(runs.size()), [&] { graph.Run(); });
    CheckEven(runs);
  }});
}

inline void EnterGraphs(Entries& entries) {
  EnterGraph(entries, "graph-frame",
             {{0, 1}, {0, 2}, {0, 3}, {1, 4}, {2, 4}, {3, 4}, {4, 5}, {4, 6}, {5, 7}, {6, 7}});
  EnterGraph(entries, "graph-chain", Grid(1000, 1000));
  EnterGraph(entries, "graph-wave", Grid(32, 1024));
}
