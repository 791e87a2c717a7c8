// Taskflow's entries. With no argument it lists them; given a number, it runs that one.

#include "forks.hpp"
#include "graphs.hpp"
#include "harness.hpp"
#include "loops.hpp"

int main(int argc, char** argv) {
  Entries entries;
  EnterLoops(entries);
  EnterForks(entries);
  EnterGraphs(entries);
  if (argc > 1) {
    const Entry& entry = entries.at(std::stoul(argv[1]));
    tf::Executor executor(2);
    executor.async([&] { entry.run(executor); }).get();
    return 0;
  }
  for (const Entry& entry : entries) {
    std::cout << entry.row << "\tTaskflow\t" << entry.setting << '\n';
  }
  return 0;
}
