// `bvh`, as in jobs/src/real/bvh.rs.

#pragma once

#include <array>
#include <span>

#include "../work.hpp"

namespace bvh {

constexpr std::size_t kPoints = 100000;
constexpr std::size_t kClusters = 24;
constexpr std::uint64_t kDigest = 0xAA295AB62A380BB0;

using Point = std::array<float, 3>;

struct Bounds {
  Point low;
  Point high;
};

inline std::vector<Point> ClusteredPoints() {
  Random random{2};
  std::array<std::array<std::size_t, 3>, kClusters> corners{};
  for (auto& corner : corners) {
    for (std::size_t& coordinate : corner) {
      coordinate = random.Below(1U << 22U);
    }
  }
  std::vector<Point> points(kPoints);
  for (Point& point : points) {
    const std::size_t cluster = random.Below(1 + random.Below(kClusters));
    const std::size_t width = std::size_t{1} << (14 + cluster % 6);
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const std::size_t offset = random.Below(width);
      point[axis] = static_cast<float>(corners[cluster][axis] + offset + random.Below(width));
    }
  }
  return points;
}

[[gnu::noinline]] inline Bounds Bound(std::span<const Point> points) {
  Point low = points[0];
  Point high = points[0];
  for (const Point& point : points) {
    for (std::size_t axis = 0; axis < 3; ++axis) {
      low[axis] = point[axis] < low[axis] ? point[axis] : low[axis];
      high[axis] = point[axis] > high[axis] ? point[axis] : high[axis];
    }
  }
  return {low, high};
}

[[gnu::noinline]] inline std::size_t Partition(std::span<Point> points, const Bounds& bounds) {
  const auto& [low, high] = bounds;
  std::size_t axis = 0;
  for (std::size_t other = 1; other < 3; ++other) {
    if (high[other] - low[other] > high[axis] - low[axis]) {
      axis = other;
    }
  }
  const float middle = (low[axis] + high[axis]) * 0.5F;
  std::size_t below = 0;
  for (Point& point : points) {
    const bool is_below = point[axis] < middle;
    std::swap(point, points[below]);
    below += static_cast<std::size_t>(is_below);
  }
  return below;
}

template <class Way>
std::uint64_t Build(std::span<Point> points, Bounds* boxes) {
  if (points.size() <= 4) {
    return points.size();
  }
  const Bounds bounds = Bound(points);
  const std::size_t below = Partition(points, bounds);
  std::uint64_t left = 0;
  std::uint64_t right = 0;
  Way::Join([&] { left = Build<Way>(points.first(below), boxes); },
            [&] { right = Build<Way>(points.subspan(below), boxes + below); });
  boxes[below - 1] = bounds;
  return Digest(Digest(0, left), right);
}

template <class Way>
void Run() {
  const std::vector<Point> scattered = ClusteredPoints();
  std::vector<Point> points;
  std::vector<Bounds> boxes(kPoints);
  ServeMedian(kUs, [&] {
    points = scattered;
    return Time([&] { Check(Build<Way>(points, BlackBox(boxes.data())) == kDigest); });
  });
}

}  // namespace bvh
