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
#include <taskflow/taskflow.hpp>
#include <vector>

struct Entry {
  std::string row;
  std::string setting;
  // Called on one of the executor's two workers, which is where Taskflow is fastest.
  std::function<void(tf::Executor&)> run;
};

using Entries = std::vector<Entry>;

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

// As `churn` in jobs/src/main.rs.
inline std::uint64_t Churn(std::uint64_t value, std::uint32_t rounds) {
  for (std::uint32_t round = 0; round < rounds; ++round) {
    value = (value ^ value >> 29U) * 0x9E3779B97F4A7C15U + 1;
  }
  return value;
}

constexpr std::uint32_t kRounds16Ns = 6;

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
