#pragma once

namespace tally {

// What the hooks record beyond counts. Fixed for the life of the process.
struct Details {
  // Reads the environment at first use, which may be before any constructor has run.
  static const Details& Chosen();

  bool any() const { return paths || timing; }

  bool paths = false;
  bool timing = false;
  bool timeline = false;  // Its calls need timing.
};

}  // namespace tally
