// The entries of a C++ peer: the one whose folder, with its `peer.hpp`, is on the include path.
// With no argument the program lists them; given a number, it runs that one.

#include "algorithms.hpp"
#include "forks.hpp"
#include "frames.hpp"
#include "graphs.hpp"
#include "harness.hpp"
#include "loops.hpp"
#include "peer.hpp"
#include "real/rows.hpp"
#include "wide.hpp"

int main(int argc, char** argv) {
  Entries entries;
  EnterLoops(entries);
  EnterFrames(entries);
  EnterForks(entries);
  EnterGraphs(entries);
  EnterRealWork(entries);
  algorithms::Enter(entries);
  wide::Enter(entries);
  if (argc > 1) {
    peer::Start(entries.at(std::stoul(argv[1])).run);
    return 0;
  }
  for (const Entry& entry : entries) {
    const std::string name = entry.name.empty() ? peer::kName : entry.name;
    std::cout << entry.row << '\t' << name << '\t' << entry.setting << '\n';
  }
  return 0;
}
