// `wide-*`, as in jobs/src/wide.

#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <thread>

#include "peer.hpp"
#include "random_graph.hpp"
#include "work.hpp"

namespace wide {

constexpr std::size_t kJobs = 1024;

// Sleeping jobs need a partitioner that shares out single items, as each peer's first does.
constexpr peer::Partitioner kByItem = peer::kPartitioners.front();

// How long the job at an index sleeps.
using Millis = std::uint32_t (*)(std::size_t);

inline std::uint32_t Even(std::size_t /*at*/) { return 1; }

inline void Sleep(std::uint32_t millis) {
  std::this_thread::sleep_for(std::chrono::milliseconds(millis));
}

inline void ServeMillis(const std::function<void()>& work) {
  work();
  Serve([&] { return Time(work) / 1e6; });
}

// Jobs that count their runs.
class Jobs {
 public:
  explicit Jobs(std::size_t count) : runs_(count) {}

  void Run(std::size_t at, std::uint32_t millis) {
    Sleep(millis);
    ++runs_[at];
  }

  // Serves the time of `work`, which must have run every job `times` times when it returns.
  void Measure(std::uint32_t times, const std::function<void()>& work) {
    ServeMillis([&] {
      work();
      for (auto& runs : runs_) {
        Check(runs.exchange(0) == times);
      }
    });
  }

 private:
  std::vector<std::atomic<std::uint32_t>> runs_;
};

struct Tree {
  const char* name;
  std::size_t leaves;
  // How many of `count` leaves from `begin` go to the first closure.
  std::size_t (*split)(std::size_t begin, std::size_t count);
  Millis millis;
};

inline std::size_t InHalf(std::size_t /*begin*/, std::size_t count) { return count / 2; }

inline std::size_t AtRandom(std::size_t begin, std::size_t count) {
  return 1 + Random{begin * kJobs + begin + count}.Below(count - 1);
}

constexpr std::array<Tree, 5> kTrees{{
    {"even", kJobs, InHalf, Even},
    {"random", kJobs, AtRandom, Even},
    {"4-to-1", kJobs, [](std::size_t, std::size_t count) { return count * 4 / 5; }, Even},
    {"hot-corner", kJobs, InHalf, [](std::size_t at) { return at < kJobs / 8 ? 4U : 0U; }},
    {"list", 256, [](std::size_t, std::size_t) { return std::size_t{1}; },
     [](std::size_t) { return 4U; }},
}};

inline void Walk(const Tree& tree, Jobs& jobs, std::size_t begin, std::size_t count) {
  if (count == 1) {
    return jobs.Run(begin, tree.millis(begin));
  }
  const std::size_t first = tree.split(begin, count);
  peer::Join([&] { Walk(tree, jobs, begin, first); },
             [&] { Walk(tree, jobs, begin + first, count - first); });
}

inline void Joins(const Tree& tree) {
  Jobs jobs(tree.leaves);
  jobs.Measure(1, [&] { Walk(tree, jobs, 0, tree.leaves); });
}

// Spawns the job that `make_job` returns for each index, and waits for them.
template <class MakeJob>
void SpawnAll(std::size_t count, MakeJob make_job) {
  peer::Group group;
  for (std::size_t at = 0; at < count; ++at) {
    group.Spawn(make_job(at));
  }
  group.Wait();
}

inline void FlatScope(Millis millis) {
  Jobs jobs(kJobs);
  const auto job = [&](std::size_t at) { return [&, at] { jobs.Run(at, millis(at)); }; };
  jobs.Measure(1, [&] { SpawnAll(kJobs, job); });
}

inline void LargeScope() {
  Jobs jobs(kJobs);
  const auto job = [&](std::size_t at) {
    std::array<std::size_t, 30> payload{};
    payload.fill(BlackBox(at));
    return [&jobs, at, payload] {
      Check(std::ranges::count(payload, at) == 30);
      jobs.Run(at, 1);
    };
  };
  jobs.Measure(1, [&] { SpawnAll(kJobs, job); });
}

inline void NestedScope() {
  constexpr std::size_t kSide = 32;
  Jobs jobs(kJobs);
  jobs.Measure(1, [&] {
    peer::Group group;
    for (std::size_t parent = 0; parent < kSide; ++parent) {
      group.Spawn([&, parent] {
        for (std::size_t child = 0; child < kSide; ++child) {
          group.Spawn([&jobs, at = parent * kSide + child] { jobs.Run(at, 1); });
        }
      });
    }
    group.Wait();
  });
}

inline void FlatLoop(Millis millis) {
  Jobs jobs(kJobs);
  peer::Loop loop(kJobs, kByItem, [&](std::size_t at) { jobs.Run(at, millis(at)); });
  jobs.Measure(1, [&] { loop.Run(); });
}

inline void NestedLoop() {
  constexpr std::size_t kOuter = 8;
  constexpr std::size_t kInner = kJobs / kOuter;
  Jobs jobs(kJobs);
  std::deque<peer::Loop> inner;
  for (std::size_t first = 0; first < kJobs; first += kInner) {
    inner.emplace_back(kInner, kByItem, [&, first](std::size_t at) { jobs.Run(first + at, 1); });
  }
  peer::Loop outer(kOuter, kByItem, [&](std::size_t at) { inner[at].Run(); });
  jobs.Measure(1, [&] { outer.Run(); });
}

inline void Spike() {
  constexpr std::size_t kItems = 128;
  Jobs jobs(kItems);
  std::uint32_t millis = 0;
  peer::Loop loop(kItems, kByItem, [&](std::size_t at) { jobs.Run(at, millis); });
  jobs.Measure(48, [&] {
    for (int call = 0; call < 48; ++call) {
      millis = call < 40 ? 0 : 1;
      loop.Run();
    }
  });
}

inline void LargeGraph() {
  RandomGraph shape(1000, {1, 2, 3, 4}, 0xA6CBA7FC27122447);
  peer::Graph graph;
  shape.AddTo(graph, [&](std::size_t at) { Sleep(shape.Cost(at)); });
  ServeMillis([&] { graph.Run(); });
}

// No task of the list depends on another, so as a graph it has no edges.
inline void Tasks() {
  constexpr std::size_t kTasks = 64;
  Jobs jobs(kTasks);
  peer::Graph graph;
  for (std::size_t at = 0; at < kTasks; ++at) {
    graph.Add([&jobs, at] { jobs.Run(at, 4); });
  }
  jobs.Measure(1, [&] { graph.Run(); });
}

inline void Enter(Entries& entries) {
  for (const Tree& tree : kTrees) {
    entries.push_back({std::string("wide-joins/") + tree.name, "", [&tree] { Joins(tree); }});
  }
  const Millis some_long = [](std::size_t at) { return at % 16 == 0 ? 4U : 1U; };
  const Millis skewed = [](std::size_t at) { return at < kJobs / 8 ? 4U : 1U; };
  entries.push_back({"wide-scope/even", "", [] { FlatScope(Even); }});
  entries.push_back({"wide-scope/some-long", "", [=] { FlatScope(some_long); }});
  entries.push_back({"wide-scope/large", "", LargeScope});
  entries.push_back({"wide-scope/nested", "", NestedScope});
  entries.push_back({"wide-loops/even", "", [] { FlatLoop(Even); }});
  entries.push_back({"wide-loops/skewed", "", [=] { FlatLoop(skewed); }});
  entries.push_back({"wide-loops/nested", "", NestedLoop});
  entries.push_back({"wide-spike", "", Spike});
  entries.push_back({"wide-graph/random", "", LargeGraph});
  entries.push_back({"wide-graph/tasks", "", Tasks});
}

}  // namespace wide
