// `frame-cold`, `frame-idle` and `frame-loaded`, as in jobs/src/frames.rs.

#pragma once

#include <atomic>
#include <cmath>
#include <ctime>
#include <filesystem>
#include <numeric>
#include <thread>

#include "loops.hpp"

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
    return Time(step) / kUs;
  });
}

inline void Idle(const Step& step) {
  // A library may start its threads only when it first has work, and takes a moment to do so.
  for (int frame = 0; frame < 10; ++frame) {
    step();
    Pause();
  }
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

template <class Background>
void Loaded(const Step& step) {
  std::size_t queued = 0;
  std::atomic<std::size_t> done = 0;
  const std::size_t backlog = 2 * Threads();
  Background background;
  Serve([&] {
    const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(250);
    std::vector<double> frames;
    while (frames.size() < 200 && std::chrono::steady_clock::now() < end) {
      for (; queued - done < backlog; ++queued) {
        background.Spawn([&done] {
          Compute(50000);
          ++done;
        });
      }
      frames.push_back(Time(step));
    }
    std::sort(frames.begin(), frames.end());
    const double rank = std::ceil(0.99 * static_cast<double>(frames.size()));
    return frames.at(static_cast<std::size_t>(rank) - 1) / kUs;
  });
  // The jobs refer to `done`, so they must end before it does.
  while (done < queued) {
    Pause();
  }
}

inline void EnterFrames(Entries& entries) {
  EnterSplits(entries, "frame-cold", {4, 32}, [](Split split) { Heavy(10000, split, Cold); });
  EnterSplits(entries, "frame-idle", {4}, [](Split split) { Heavy(10000, split, Idle); });
#ifdef PEER_HAS_BACKGROUND
  entries.push_back({"frame-loaded", "", [] {
    Heavy(62500, {8 * Threads(), peer::kPartitioners.front()}, Loaded<peer::Background>);
  }});
#endif
}
