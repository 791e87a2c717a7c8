// `loop-*` and `reduce`, with the work of jobs/src/loops.rs. Each is a loop over whole chunks.

#pragma once

#include <numeric>

#include "harness.hpp"
#include "peer.hpp"
#include "work.hpp"

using Step = std::function<void()>;
using Measure = std::function<void(const Step&)>;

// A loop's setting.
struct Split {
  std::size_t chunks;
  peer::Partitioner partitioner;
};

inline std::size_t DivideUp(std::size_t count, std::size_t by) { return (count + by - 1) / by; }

// A loop that calls `body(begin, end)` on `count` items, `len` at a time.
template <class Body>
peer::Loop OverChunks(std::size_t count, std::size_t len, peer::Partitioner partitioner, Body body) {
  return peer::Loop(DivideUp(count, len), partitioner, [=](std::size_t chunk) {
    body(chunk * len, std::min(count, (chunk + 1) * len));
  });
}

// Enters `run` with each partitioner, and each of these numbers of chunks for a thread.
inline void EnterSplits(Entries& entries, const std::string& row,
                        const std::vector<std::size_t>& for_each_thread,
                        const std::function<void(Split)>& run) {
  for (const std::size_t each : for_each_thread) {
    for (const peer::Partitioner partitioner : peer::kPartitioners) {
      const Split split{each * Threads(), partitioner};
      entries.push_back({row, std::to_string(split.chunks) + " chunks, " + peer::Name(partitioner),
                         [=] { run(split); }});
    }
  }
}

inline void Micros(const Step& step) { ServeMean(kUs, step); }

inline void Empty(peer::Partitioner partitioner) {
  peer::Loop loop(2, partitioner, [](std::size_t at) { BlackBox(at); });
  ServeMean(1, [&] { loop.Run(); });
}

inline void Light(Split split) {
  constexpr std::size_t kCount = 100000;
  std::vector<float> x(kCount, 0), y(kCount, 0);
  const std::vector<float> vx(kCount, 1), vy(kCount, -1);
  const auto move = [&](std::size_t begin, std::size_t end) {
    for (std::size_t at = begin; at < end; ++at) {
      x[at] += vx[at] * 0.5F;
      y[at] += vy[at] * 0.5F;
    }
  };
  peer::Loop loop = OverChunks(kCount, DivideUp(kCount, split.chunks), split.partitioner, move);
  Micros([&] { loop.Run(); });
  for (std::size_t at = 0; at < kCount; ++at) {
    Check(x[at] > 0 && x[at] == x[0] && y[at] == -x[0]);
  }
}

inline std::uint32_t HeavyRounds(std::size_t /*at*/) { return kRounds16Ns; }

inline std::uint32_t SkewedRounds(std::size_t at) { return kRounds16Ns * (at < 100 ? 400 : 4); }

// Items that each take some rounds of `Churn` and count their visits, and the loop over them.
template <std::uint32_t (*kRounds)(std::size_t)>
class Items {
 public:
  Items(std::size_t count, std::size_t chunk_len, peer::Partitioner partitioner)
      : items_(count),
        loop_(OverChunks(count, chunk_len, partitioner,
                         [this](std::size_t begin, std::size_t end) { Visit(begin, end); })) {}

  ~Items() {
    for (const Item& item : items_) {
      Check(item.visits > 0 && item.visits == items_[0].visits);
    }
  }

  void Run() { loop_.Run(); }

 private:
  struct Item {
    std::uint64_t value = 1;
    std::uint32_t visits = 0;
  };

  void Visit(std::size_t begin, std::size_t end) {
    // Each item waits for the thread's last, or the processor would overlap several.
    thread_local std::uint64_t thread_last = 0;
    // g++ cannot tell that the items do not alias it, and would reload it for each.
    std::uint64_t last = thread_last;
    for (std::size_t at = begin; at < end; ++at) {
      last = Churn(items_[at].value ^ last, kRounds(at));
      items_[at] = {last, items_[at].visits + 1};
    }
    thread_last = last;
  }

  std::vector<Item> items_;
  peer::Loop loop_;
};

using HeavyItems = Items<HeavyRounds>;

inline void Heavy(std::size_t count, Split split, const Measure& measure) {
  HeavyItems items(count, DivideUp(count, split.chunks), split.partitioner);
  measure([&] { items.Run(); });
}

inline void Skewed(Split split) {
  Items<SkewedRounds> items(1000, DivideUp(1000, split.chunks), split.partitioner);
  Micros([&] { items.Run(); });
}

inline void Reduce(Split split) {
  constexpr std::size_t kCount = 1000000;
  const std::vector<float> values(kCount, 0.5F);
  std::vector<float> sums(split.chunks);
  // The sum takes eight values at a time.
  const std::size_t len = 8 * DivideUp(kCount / 8, split.chunks);
  const auto sum = [&](std::size_t begin, std::size_t end) {
    // Eight running sums, spelled as vectors because g++ does not find them.
    using Four = float __attribute__((vector_size(16), aligned(4), may_alias));
    const auto* fours = reinterpret_cast<const Four*>(&values[begin]);
    Four low{}, high{};
    for (std::size_t at = 0; at < (end - begin) / 4; at += 2) {
      low += fours[at];
      high += fours[at + 1];
    }
    low += high;
    sums[begin / len] = low[0] + low[1] + low[2] + low[3];
  };
  peer::Loop loop = OverChunks(kCount, len, split.partitioner, sum);
  Micros([&] {
    std::fill(sums.begin(), sums.end(), 0.0F);
    loop.Run();
    Check(2 * std::accumulate(sums.begin(), sums.end(), 0.0F) == kCount);
  });
}

inline void EnterLoops(Entries& entries) {
  for (const peer::Partitioner partitioner : peer::kPartitioners) {
    entries.push_back({"loop-empty", peer::Name(partitioner), [=] { Empty(partitioner); }});
  }
  EnterSplits(entries, "loop-light", {1, 2, 4}, Light);
  EnterSplits(entries, "loop-heavy", {8, 125}, [](Split split) { Heavy(100000, split, Micros); });
  EnterSplits(entries, "loop-skewed", {32, 125}, Skewed);
  EnterSplits(entries, "reduce", {1, 4}, Reduce);
}
