// Taskflow, behind the names that the rows use. onetbb/peer.hpp has the same names.

#pragma once

#include <array>
#include <taskflow/taskflow.hpp>
// It must follow the main header.
#include <taskflow/algorithm/for_each.hpp>

#include "../harness.hpp"

#define PEER_HAS_HANDLES

namespace peer {

constexpr const char* kName = "Taskflow";

inline tf::Executor* executor = nullptr;

// Starts the threads, and calls `body` on one of them.
inline void Start(const std::function<void()>& body) {
  tf::Executor pool(Threads());
  executor = &pool;
  pool.async(body).get();
}

// Jobs that are spawned one by one, and waited for together.
class Group {
 public:
  template <class Job>
  void Spawn(Job&& job) {
    group_.silent_async(std::forward<Job>(job));
  }

  void Wait() { group_.corun(); }

 private:
  tf::TaskGroup group_ = executor->task_group();
};

// Runs `first` here, and offers `second` to other threads.
template <class First, class Second>
void Join(const First& first, const Second& second) {
  Group group;
  // By reference, the closure is small enough for `std::function` not to allocate.
  group.Spawn([&second] { second(); });
  first();
  group.Wait();
}

enum class Partitioner : std::uint8_t { kDynamic, kStatic };

constexpr std::array kPartitioners{Partitioner::kDynamic, Partitioner::kStatic};

inline const char* Name(Partitioner partitioner) {
  return partitioner == Partitioner::kDynamic ? "dynamic" : "static";
}

// A loop that is built once and run many times.
class Loop {
 public:
  template <class Body>
  Loop(std::size_t count, Partitioner partitioner, Body body) {
    const std::size_t first = 0;
    const std::size_t step = 1;
    if (partitioner == Partitioner::kDynamic) {
      flow_.for_each_index(first, count, step, body, tf::DynamicPartitioner<>(1));
    } else {
      flow_.for_each_index(first, count, step, body, tf::StaticPartitioner<>());
    }
  }

  void Run() { executor->corun(flow_); }

 private:
  tf::Taskflow flow_;
};

// Jobs that may start as soon as they are added, each after earlier ones.
class Handles {
 public:
  template <class Work>
  void Add(Work work, const std::vector<std::size_t>& inputs) {
    if (inputs.empty()) {
      tasks_.push_back(group_.silent_dependent_async(work));
    } else {
      tasks_.push_back(group_.silent_dependent_async(work, tasks_[inputs[0]], tasks_[inputs[1]]));
    }
  }

  void Wait() {
    group_.corun();
    tasks_.clear();
  }

 private:
  tf::TaskGroup group_ = executor->task_group();
  std::vector<tf::AsyncTask> tasks_;
};

// A graph that is built once and run many times. Nodes are numbered as they are added.
class Graph {
 public:
  template <class Work>
  void Add(Work work) {
    nodes_.push_back(flow_.emplace(work));
  }

  void Order(std::size_t before, std::size_t after) { nodes_.at(before).precede(nodes_.at(after)); }

  void Run() { executor->corun(flow_); }

 private:
  tf::Taskflow flow_;
  std::vector<tf::Task> nodes_;
};

}  // namespace peer
