// The rows of jobs/src/real. Those that are made of loops are here, and each recursion has a file.

#pragma once

#include <deque>
#include <memory>

#include "../frames.hpp"
#include "../loops.hpp"
#include "../random_graph.hpp"
#include "bvh.hpp"
#include "joins.hpp"
#include "queens.hpp"
#include "quicksort.hpp"

inline void Paced(Split split) {
  constexpr std::size_t kItems = 3125;
  std::deque<HeavyItems> systems;
  for (int system = 0; system < 12; ++system) {
    systems.emplace_back(kItems, DivideUp(kItems, split.chunks), split.partitioner);
  }
  Cold([&] {
    systems[0].Run();
    for (std::size_t system = 1; system < systems.size(); ++system) {
      Compute(20);
      systems[system].Run();
    }
  });
}

inline void Solver(Split split) {
  Heavy(500, split, [](const Step& step) { ServeMedian(kUs, [&] { return Time(step, 500); }); });
}

// Neither peer can keep a node on the caller, so those nodes run anywhere.
inline void FrameGraph(std::size_t grain) {
  constexpr std::size_t kNodes = 100;
  RandomGraph shape(kNodes, {2, 5, 10, 20, 50, 100, 200}, 0x530399121670F998);
  std::vector<std::unique_ptr<HeavyItems>> loops(kNodes);
  for (std::size_t at = 0; at < kNodes; at += 3) {
    const std::uint32_t items = shape.Cost(at) * kItems1Us;
    loops[at] = std::make_unique<HeavyItems>(items, grain, peer::kPartitioners.front());
  }
  peer::Graph graph;
  shape.AddTo(graph, [&](std::size_t at) {
    if (loops[at]) {
      loops[at]->Run();
    } else {
      Compute(shape.Cost(at));
    }
  });
  ServeMedian(kUs, [&] { return Time([&] { graph.Run(); }); });
}

inline void EnterRealWork(Entries& entries) {
  EnterSplits(entries, "frame-paced/count", {4}, Paced);
  EnterSplits(entries, "frame-paced/tuned", {4}, Paced);
  for (const std::size_t grain : {256U, 1024U, 4096U}) {
    entries.push_back({"frame-graph", "grain " + std::to_string(grain), [=] { FrameGraph(grain); }});
  }
  EnterRecursion(entries, "quicksort", quicksort::Run<OnPeer>, quicksort::Run<InOrder>);
  EnterRecursion(entries, "bvh", bvh::Run<OnPeer>, bvh::Run<InOrder>);
  EnterRecursion(entries, "queens", queens::Run<OnPeer>, queens::Run<InOrder>);
  EnterSplits(entries, "solver", {1, 4}, Solver);
}
