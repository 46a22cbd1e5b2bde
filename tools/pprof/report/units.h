// How values are printed.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tally::pprof {

class View;
struct Label;

// In nanoseconds or bytes.
std::optional<double> UnitSize(std::string_view unit);
bool IsTimeUnit(std::string_view unit);
// A number with an optional unit, such as 4kb, in nanoseconds or bytes.
std::optional<double> ParseQuantity(std::string_view text);

// As in gperftools' reports: bare numbers, with the unit said once. Times carry their own.
class PlainUnits {
 public:
  explicit PlainUnits(const View& view);
  std::string Format(int64_t value) const;
  // With a dot for zero.
  std::string OrDot(int64_t value) const { return value == 0 ? "." : Format(value); }
  // Such as "22 samples".
  std::string WithUnit(int64_t value) const;
  const std::string& name() const { return name_; }

 private:
  const View& view_;
  std::string name_;
  bool is_scaled_ = false;
};

// As in Go's pprof: 220ms, 1.50MB.
std::string Scaled(const View& view, int64_t value);
std::string Scaled(double value, std::string_view unit, std::string_view wanted_unit = {});

// Its text on one line, or its number with the unit.
std::string LabelValue(const Label& label);

// 65.8%
std::string Percent(int64_t part, int64_t whole, int decimals = 1);

// The time of one call, such as "250 ns". It begins with ~ if it rests on few samples, and is "-"
// if there are no calls or the value is not time.
std::string TimePerCall(const View& view, int64_t value, std::optional<int64_t> calls);

// The count, or "-" for code that is not instrumented. In a comparison, growth has a plus sign.
std::string CallCount(const View& view, std::optional<int64_t> calls);

}  // namespace tally::pprof
