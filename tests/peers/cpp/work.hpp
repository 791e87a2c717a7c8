// What the rows' work is made of, as in jobs/src/work.rs.

#pragma once

#include "harness.hpp"

constexpr double kUs = 1000;
constexpr std::uint32_t kRounds16Ns = 6;
constexpr std::uint32_t kItems1Us = 62;

inline std::uint64_t Churn(std::uint64_t value, std::uint32_t rounds) {
  for (std::uint32_t round = 0; round < rounds; ++round) {
    value = (value ^ value >> 29U) * 0x9E3779B97F4A7C15U + 1;
  }
  return value;
}

inline void Compute(std::uint32_t micros) {
  BlackBox(Churn(BlackBox<std::uint64_t>(1), BlackBox(kRounds16Ns * kItems1Us * micros)));
}

struct Random {
  std::size_t Below(std::size_t limit) { return (Churn(++state, 3) >> 32U) % limit; }

  std::uint64_t state;
};

inline std::uint64_t Digest(std::uint64_t so_far, std::uint64_t value) {
  return Churn(so_far ^ value, 1);
}
