// oneTBB, behind the names that the rows use. taskflow/peer.hpp has the same names.

#pragma once

#include <oneapi/tbb/flow_graph.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_invoke.h>
#include <oneapi/tbb/parallel_scan.h>
#include <oneapi/tbb/parallel_sort.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <array>
#include <deque>
#include <numeric>
#include <utility>

#include "../harness.hpp"

#define PEER_HAS_BACKGROUND
#define PEER_HAS_ALGORITHMS

namespace peer {

constexpr const char* kName = "oneTBB";

// Joins and loops share this context. Each would otherwise make and register one of its own, for a
// cancellation that no row uses.
inline tbb::task_group_context* context = nullptr;

// Calls `body` in an arena. The limit is raised too, as by default it is the number of cores.
inline void Start(const std::function<void()>& body) {
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, Threads());
  tbb::task_arena arena(static_cast<int>(Threads()));
  arena.execute([&] {
    tbb::task_group_context shared;
    context = &shared;
    body();
  });
}

// Jobs that are spawned one by one, and waited for together.
class Group {
 public:
  template <class Job>
  void Spawn(Job&& job) {
    group_.run(std::forward<Job>(job));
  }

  void Wait() { group_.wait(); }

 private:
  tbb::task_group group_;
};

// Jobs that nobody waits for. Workers leave this arena for the frame's when they are between jobs.
class Background {
 public:
  template <class Job>
  void Spawn(Job&& job) {
    arena_.enqueue(std::forward<Job>(job));
  }

 private:
  tbb::task_arena arena_{static_cast<int>(Threads() / 2), 0, tbb::task_arena::priority::low};
};

// Runs `first` here, and offers `second` to other threads.
template <class First, class Second>
void Join(const First& first, const Second& second) {
  tbb::parallel_invoke(second, first, *context);
}

enum class Partitioner : std::uint8_t { kSimple, kStatic, kAffinity };

constexpr std::array kPartitioners{Partitioner::kSimple, Partitioner::kStatic,
                                   Partitioner::kAffinity};

inline const char* Name(Partitioner partitioner) {
  return std::array{"simple", "static", "affinity"}.at(static_cast<std::size_t>(partitioner));
}

// A loop that is built once and run many times.
class Loop {
 public:
  Loop(std::size_t count, Partitioner partitioner, std::function<void(std::size_t)> body)
      : count_(count), partitioner_(partitioner), body_(std::move(body)) {}

  void Run() {
    const std::size_t first = 0;
    switch (partitioner_) {
      case Partitioner::kSimple:
        return tbb::parallel_for(first, count_, body_, tbb::simple_partitioner(), *context);
      case Partitioner::kStatic:
        return tbb::parallel_for(first, count_, body_, tbb::static_partitioner(), *context);
      case Partitioner::kAffinity:
        return tbb::parallel_for(first, count_, body_, affinity_, *context);
    }
  }

 private:
  std::size_t count_;
  Partitioner partitioner_;
  std::function<void(std::size_t)> body_;
  tbb::affinity_partitioner affinity_;
};

template <class Item, class IsLess>
void Sort(std::vector<Item>& items, const IsLess& is_less) {
  tbb::parallel_sort(items.begin(), items.end(), is_less);
}

// Replaces each value by the sum of those before it.
inline void Scan(std::vector<std::uint32_t>& values, std::size_t grain) {
  using Range = tbb::blocked_range<std::uint32_t*>;
  const auto part = [](const Range& range, std::uint32_t sum, bool is_final) {
    if (!is_final) {
      return std::accumulate(range.begin(), range.end(), sum);
    }
    for (std::uint32_t& value : range) {
      sum += std::exchange(value, sum);
    }
    return sum;
  };
  const Range all(values.data(), values.data() + values.size(), grain);
  tbb::parallel_scan(all, std::uint32_t{0}, part, std::plus<>());
}

// A graph that is built once and run many times. Nodes are numbered as they are added.
class Graph {
 public:
  template <class Work>
  void Add(Work work) {
    roots_.push_back(nodes_.size());
    nodes_.emplace_back(graph_, [work](const Message& message) {
      work();
      return message;
    });
  }

  void Order(std::size_t before, std::size_t after) {
    tbb::flow::make_edge(nodes_.at(before), nodes_.at(after));
    std::erase(roots_, after);
  }

  void Run() {
    for (const std::size_t root : roots_) {
      nodes_[root].try_put(Message());
    }
    graph_.wait_for_all();
  }

 private:
  using Message = tbb::flow::continue_msg;

  tbb::flow::graph graph_;
  // Edges point at the nodes, which a deque never moves.
  std::deque<tbb::flow::continue_node<Message>> nodes_;
  std::vector<std::size_t> roots_;
};

}  // namespace peer
