// `quicksort`, as in jobs/src/real/quicksort.rs.

#pragma once

#include <span>

#include "../work.hpp"

namespace quicksort {

using Keys = std::span<std::uint32_t>;

// Returns where the pivot ends up.
[[gnu::noinline]] inline std::size_t Partition(Keys keys) {
  const std::size_t last = keys.size() - 1;
  const std::size_t middle = last / 2;
  const auto order = [&](std::size_t low, std::size_t high) {
    if (keys[high] < keys[low]) {
      std::swap(keys[low], keys[high]);
    }
  };
  order(0, middle);
  order(0, last);
  order(last, middle);
  const std::uint32_t pivot = keys[last];
  std::size_t below = 0;
  for (std::size_t at = 0; at < last; ++at) {
    const std::uint32_t key = keys[at];
    std::swap(keys[at], keys[below]);
    below += static_cast<std::size_t>(key < pivot);
  }
  std::swap(keys[below], keys[last]);
  return below;
}

inline void SortInOrder(Keys keys) {
  if (keys.size() > 16) {
    const std::size_t pivot = Partition(keys);
    SortInOrder(keys.first(pivot));
    SortInOrder(keys.subspan(pivot + 1));
    return;
  }
  for (std::size_t next = 1; next < keys.size(); ++next) {
    const std::uint32_t key = keys[next];
    std::size_t at = next;
    for (; at > 0 && key < keys[at - 1]; --at) {
      keys[at] = keys[at - 1];
    }
    keys[at] = key;
  }
}

template <class Way>
void Sort(Keys keys) {
  if (keys.size() <= 512) {
    return SortInOrder(keys);
  }
  const std::size_t pivot = Partition(keys);
  Way::Join([=] { Sort<Way>(keys.first(pivot)); }, [=] { Sort<Way>(keys.subspan(pivot + 1)); });
}

template <class Way>
void Run() {
  Random random{1};
  std::vector<std::uint32_t> shuffled(300000);
  for (std::uint32_t& key : shuffled) {
    key = static_cast<std::uint32_t>(random.Below(1U << 31U));
  }
  std::vector<std::uint32_t> sorted = shuffled;
  std::sort(sorted.begin(), sorted.end());
  std::vector<std::uint32_t> keys;
  ServeMedian(kUs, [&] {
    keys = shuffled;
    const double nanos = Time([&] { Sort<Way>(keys); });
    Check(keys == sorted);
    return nanos;
  });
}

}  // namespace quicksort
