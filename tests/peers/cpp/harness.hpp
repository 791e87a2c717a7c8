// The contestants' side of the benchmarks, as in harness/src/lib.rs.

#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <iostream>
#include <string>
#include <vector>

struct Entry {
  std::string row;
  std::string setting;
  // Called inside the peer's pool, which is where it is fastest.
  std::function<void()> run;
  // Only an entry that does not use the peer has a name of its own.
  std::string name{};
};

using Entries = std::vector<Entry>;

// How many threads of execution a contestant may have, its caller included.
inline std::size_t Threads() {
  const char* threads = std::getenv("BENCH_THREADS");
  return threads == nullptr ? 2 : std::stoul(threads);
}

inline void Check(bool passed) {
  if (!passed) {
    std::abort();
  }
}

template <class T>
T BlackBox(T value) {
  asm volatile("" : "+r"(value) : : "memory");
  return value;
}

template <class Work>
double Time(Work&& work, std::uint32_t times = 1) {
  const auto began = std::chrono::steady_clock::now();
  for (std::uint32_t run = 0; run < times; ++run) {
    work();
  }
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - began).count();
}

inline double Median(std::vector<double> samples) {
  std::sort(samples.begin(), samples.end());
  return samples.at((samples.size() - 1) / 2);
}

template <class Sample>
void Serve(Sample&& sample) {
  std::cout << "ready" << std::endl;
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << sample() << std::endl;
  }
}

template <class Work>
void ServeMean(double per, Work&& work) {
  Serve([&] {
    std::uint32_t times = 1;
    double spent = 0;
    while (spent < 8e6) {
      const double batch = Time(work, times);
      spent += batch;
      times *= batch < 0.7e6 ? 2 : 1;
    }
    std::vector<double> batches;
    spent = 0;
    while (spent < 5e6) {
      batches.push_back(Time(work, times));
      spent += batches.back();
    }
    return Median(batches) / times / per;
  });
}

// `run` returns its own nanoseconds, so that it can prepare and check off the clock.
template <class Run>
void ServeMedian(double per, Run&& run) {
  Serve([&] {
    const auto began = std::chrono::steady_clock::now();
    while (std::chrono::steady_clock::now() - began < std::chrono::milliseconds(8)) {
      run();
    }
    return Median({run(), run(), run()}) / per;
  });
}
