// `queens`, as in jobs/src/real/queens.rs.

#pragma once

#include "../work.hpp"

namespace queens {

constexpr std::uint32_t kWholeRow = (1U << 11U) - 1;

struct Board {
  Board WithQueen(std::uint32_t square) const {
    return {columns | square, (rising | square) << 1U, (falling | square) >> 1U};
  }

  std::uint32_t SafeSquares() const { return kWholeRow & ~(columns | rising | falling); }

  std::uint32_t columns = 0;
  std::uint32_t rising = 0;
  std::uint32_t falling = 0;
};

template <class Way>
std::uint32_t Count(Board board, std::uint32_t choices) {
  if (choices == 0) {
    return board.columns == kWholeRow ? 1 : 0;
  }
  const std::uint32_t square = choices & -choices;
  const Board next = board.WithQueen(square);
  std::uint32_t with = 0;
  std::uint32_t without = 0;
  Way::Join([&] { with = Count<Way>(next, next.SafeSquares()); },
            [&] { without = Count<Way>(board, choices ^ square); });
  return with + without;
}

template <class Way>
void Run() {
  ServeMedian(kUs, [] { return Time([] { Check(Count<Way>({}, BlackBox(kWholeRow)) == 2680); }); });
}

}  // namespace queens
