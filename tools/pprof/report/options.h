// What shapes a report. Each field is the command-line option of the same name.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace tally::pprof {

enum class Granularity { kFunctions, kFileFunctions, kFiles, kLines, kAddresses };
enum class Order { kFlat, kCumulative, kCalls };

struct ReportOptions {
  std::string sample_index;  // A type's name or number; empty for the profile's default.
  Granularity granularity = Granularity::kFunctions;
  Order order = Order::kFlat;

  // Regular expressions; empty if unused.
  std::string focus;
  std::string ignore;
  std::string hide;
  std::string show;
  std::string show_from;
  std::string prune_from;
  std::string tagfocus;
  std::string tagignore;

  std::string state;  // One of kStateNames.

  bool own = false;
  std::string own_path;

  bool inlines = true;
  bool auto_signal_frames = true;
  bool drop_negative = false;
  bool keep_templates = false;
  bool show_addresses = false;
  bool show_bytes = false;
  bool stacks = false;
  bool relative_percentages = false;
  std::string unit;
  double divide_by = 1;

  // Graphs, and the tables that are spelled as in Go's pprof.
  std::optional<int64_t> node_count;
  double node_fraction = 0.005;
  double edge_fraction = 0.001;
  int64_t max_degree = 8;
  bool trim = true;
  bool call_tree = false;
  bool heapcheck = false;

  std::string source_path;
  std::string trim_path;
  std::string tools;
};

}  // namespace tally::pprof
