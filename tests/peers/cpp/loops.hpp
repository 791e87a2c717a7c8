// `loop-*`, `reduce` and two `frame-*`, with the work of jobs/src/loops.rs. Each is a prebuilt
// `for_each_index` over whole chunks.

#pragma once

#include <ctime>
#include <filesystem>
#include <numeric>
#include <taskflow/algorithm/for_each.hpp>
#include <thread>

#include "harness.hpp"

using Step = std::function<void()>;
using Measure = std::function<void(const Step&)>;

template <class Body>
void WithChunks(tf::Executor& executor, std::size_t chunks, const Measure& measure, Body body) {
  tf::Taskflow flow;
  flow.for_each_index(std::size_t{0}, chunks, std::size_t{1}, body, tf::DynamicPartitioner<>(1));
  measure([&] { executor.corun(flow); });
}

inline void Micros(const Step& step) { ServeMean(1000, step); }

inline void Pause() { std::this_thread::sleep_for(std::chrono::milliseconds(4)); }

template <class Frame>
void ServeFrames(Frame frame) {
  Serve([&] {
    std::vector<double> frames(21);
    std::generate(frames.begin(), frames.end(), frame);
    return Median(frames);
  });
}

inline void Cold(const Step& step) {
  ServeFrames([&] {
    Pause();
    return Time(step) / 1000;
  });
}

// As `idle` in jobs/src/frames.rs.
inline void Idle(const Step& step) {
  std::vector<clockid_t> clocks;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    const auto id = static_cast<unsigned>(std::stoul(thread.path().filename().string()));
    clocks.push_back(static_cast<clockid_t>(~id << 3U | 6U));
  }
  const auto used = [&] {
    return std::accumulate(clocks.begin(), clocks.end(), 0.0, [](double sum, clockid_t clock) {
      timespec time{};
      Check(clock_gettime(clock, &time) == 0);
      return sum + 1e9 * static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec);
    });
  };
  ServeFrames([&] {
    step();
    const double before = used();
    const double paused = Time(Pause);
    return 100 * (used() - before) / paused;
  });
}

inline void Light(tf::Executor& executor, std::size_t chunks) {
  constexpr std::size_t kCount = 100000;
  std::vector<float> x(kCount, 0), y(kCount, 0);
  const std::vector<float> vx(kCount, 1), vy(kCount, -1);
  WithChunks(executor, chunks, Micros, [&, len = kCount / chunks](std::size_t chunk) {
    for (std::size_t at = chunk * len; at < (chunk + 1) * len; ++at) {
      x[at] += vx[at] * 0.5F;
      y[at] += vy[at] * 0.5F;
    }
  });
  for (std::size_t at = 0; at < kCount; ++at) {
    Check(x[at] > 0 && x[at] == x[0] && y[at] == -x[0]);
  }
}

template <bool kSkewed, std::size_t kCount>
void Dear(tf::Executor& executor, std::size_t chunks, const Measure& measure) {
  struct Item {
    std::uint64_t value = 1;
    std::uint32_t visits = 0;
  };
  std::vector<Item> items(kCount);
  const std::size_t len = (kCount + chunks - 1) / chunks;
  WithChunks(executor, chunks, measure, [&](std::size_t chunk) {
    thread_local std::uint64_t last = 0;
    for (std::size_t at = chunk * len; at < std::min(kCount, (chunk + 1) * len); ++at) {
      const std::uint32_t skew = at < 100 ? 400 : 4;
      last = Churn(items[at].value ^ last, kRounds16Ns * (kSkewed ? skew : 1));
      items[at] = {last, items[at].visits + 1};
    }
  });
  for (const Item& item : items) {
    Check(item.visits > 0 && item.visits == items[0].visits);
  }
}

inline void Reduce(tf::Executor& executor, std::size_t chunks) {
  constexpr std::size_t kCount = 1000000;
  const std::vector<float> values(kCount, 0.5F);
  std::vector<float> sums(chunks);
  const auto measure = [&](const Step& step) {
    Micros([&] {
      std::fill(sums.begin(), sums.end(), 0.0F);
      step();
      Check(2 * std::accumulate(sums.begin(), sums.end(), 0.0F) == kCount);
    });
  };
  WithChunks(executor, chunks, measure, [&, len = kCount / chunks](std::size_t chunk) {
    // Eight running sums, spelled as vectors because g++ does not find them.
    using Four = float __attribute__((vector_size(16), aligned(4), may_alias));
    const auto* fours = reinterpret_cast<const Four*>(&values[chunk * len]);
    Four low{}, high{};
    for (std::size_t at = 0; at < len / 4; at += 2) {
      low += fours[at];
      high += fours[at + 1];
    }
    low += high;
    sums[chunk] = low[0] + low[1] + low[2] + low[3];
  });
}

inline void EnterLoops(Entries& entries) {
  const auto enter = [&](const std::string& row, const std::vector<std::size_t>& settings, auto run) {
    for (const std::size_t chunks : settings) {
      entries.push_back({row, std::to_string(chunks) + " chunks",
                         [=](tf::Executor& executor) { run(executor, chunks); }});
    }
  };
  const auto with = [](auto run, auto measure) {
    return [=](tf::Executor& executor, std::size_t chunks) { run(executor, chunks, measure); };
  };
  enter("loop-empty", {2}, [](tf::Executor& executor, std::size_t chunks) {
    const auto nanos = [](const Step& step) { ServeMean(1, step); };
    WithChunks(executor, chunks, nanos, [](std::size_t at) { BlackBox(at); });
  });
  enter("loop-light", {2, 4, 8}, Light);
  enter("loop-heavy", {16, 250}, with(Dear<false, 100000>, Micros));
  enter("loop-skewed", {64, 250}, with(Dear<true, 1000>, Micros));
  enter("reduce", {2, 8}, Reduce);
  enter("frame-cold", {8, 64}, with(Dear<false, 10000>, Cold));
  enter("frame-idle", {8}, with(Dear<false, 10000>, Idle));
}
