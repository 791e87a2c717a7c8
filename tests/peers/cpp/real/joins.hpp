// The two ways in which a recursive row is run. Without the peer it shows how the compilers differ.

#pragma once

#include "../harness.hpp"
#include "peer.hpp"

struct OnPeer {
  static void Join(const auto& first, const auto& second) { peer::Join(first, second); }
};

struct InOrder {
  static void Join(const auto& first, const auto& second) {
    first();
    second();
  }
};

inline void EnterRecursion(Entries& entries, const std::string& row, void (*on_peer)(),
                           void (*in_order)()) {
  entries.push_back({row, "", on_peer});
  entries.push_back({row, "", in_order, "sequential C++"});
}
