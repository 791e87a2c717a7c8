// The shape of `frame-graph` and `wide-graph`, as in jobs/src/random_graph.rs.

#pragma once

#include "peer.hpp"
#include "work.hpp"

class RandomGraph {
 public:
  RandomGraph(std::size_t count, const std::vector<std::uint32_t>& costs, std::uint64_t expected)
      : nodes_(count) {
    Random random{3};
    std::uint64_t shape = 0;
    for (std::size_t at = 0; at < count; ++at) {
      Node& node = nodes_[at];
      node.cost = costs[random.Below(costs.size())];
      shape = Digest(shape, node.cost);
      const std::size_t draws = std::min(at, 1 + random.Below(3));
      for (std::size_t draw = 0; draw < draws; ++draw) {
        const std::size_t input = random.Below(at);
        if (std::ranges::find(node.inputs, input) == node.inputs.end()) {
          node.inputs.push_back(input);
          shape = Digest(shape, input);
        }
      }
    }
    Check(shape == expected);
  }

  ~RandomGraph() {
    for (const Node& node : nodes_) {
      Check(node.runs > 0 && node.runs == nodes_[0].runs);
    }
  }

  std::uint32_t Cost(std::size_t at) const { return nodes_[at].cost; }

  // Adds every node to `graph`. Each checks that its inputs have ended, and calls `work(at)`.
  template <class Work>
  void AddTo(peer::Graph& graph, Work work) {
    for (std::size_t at = 0; at < nodes_.size(); ++at) {
      graph.Add([this, at, work] {
        for (const std::size_t input : nodes_[at].inputs) {
          Check(nodes_[input].runs == nodes_[at].runs + 1);
        }
        work(at);
        ++nodes_[at].runs;
      });
      for (const std::size_t input : nodes_[at].inputs) {
        graph.Order(input, at);
      }
    }
  }

 private:
  struct alignas(64) Node {
    std::uint32_t cost = 0;
    std::vector<std::size_t> inputs;
    std::uint64_t runs = 0;
  };

  std::vector<Node> nodes_;
};
