#include "tools/pprof/report/units.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/report/view.h"

namespace tally::pprof {
namespace {

// With fewer, the standard error of a time is above 30%.
constexpr double kReliableSamples = 10;
constexpr double kMebibyte = 1 << 20;

struct Unit {
  std::string_view symbol;
  std::string_view word;
  double size;
  bool is_time;
  bool is_automatic = true;
};

constexpr std::array<Unit, 11> kUnits = {{
    {"ns", "nanosecond", 1, true},
    {"us", "microsecond", 1e3, true},
    {"ms", "millisecond", 1e6, true},
    {"s", "second", 1e9, true},
    {"min", "minute", 60e9, true, false},
    {"hrs", "hour", 3600e9, true, false},
    {"B", "byte", 1, false},
    {"kB", "kilobyte", 1024, false},
    {"MB", "megabyte", kMebibyte, false},
    {"GB", "gigabyte", kMebibyte * 1024, false},
    {"TB", "terabyte", kMebibyte* kMebibyte, false},
}};

const Unit* FindUnit(std::string_view text) {
  std::string name = Lower(text);
  if (name == "sec") name = "s";
  for (const Unit& unit : kUnits) {
    if (name == Lower(unit.symbol) || name == unit.word || name == std::string(unit.word) + "s") {
      return &unit;
    }
  }
  return nullptr;
}

// The largest unit of the kind in which `amount` is at least 1.
const Unit& FittingUnit(double amount, bool is_time) {
  const Unit* best = nullptr;
  for (const Unit& unit : kUnits) {
    if (unit.is_time != is_time || !unit.is_automatic) continue;
    if (best == nullptr || std::abs(amount) >= unit.size) best = &unit;
  }
  return *best;
}

// Rounds to `decimals` places, and leaves them out if they are all zero.
std::string Decimal(double value, int decimals) {
  std::string text = fmt::format("{:.{}f}", value, decimals);
  if (decimals > 0 && text.ends_with("." + std::string(decimals, '0'))) {
    text.resize(text.size() - decimals - 1);
  }
  return text;
}

}  // namespace

std::optional<double> UnitSize(std::string_view unit) {
  const Unit* found = FindUnit(unit);
  return found != nullptr ? std::optional(found->size) : std::nullopt;
}

bool IsTimeUnit(std::string_view unit) {
  const Unit* found = FindUnit(unit);
  return found != nullptr && found->is_time;
}

std::optional<double> ParseQuantity(std::string_view text) {
  const size_t digits = std::min(text.find_first_not_of("-.0123456789"), text.size());
  const auto number = Parse<double>(text.substr(0, digits));
  const auto size = digits == text.size() ? 1 : UnitSize(text.substr(digits));
  return number && size ? std::optional(*number * *size) : std::nullopt;
}

PlainUnits::PlainUnits(const View& view) : view_(view) {
  const ValueType& type = view.value_type();
  if (IsTimeUnit(type.unit) || (!view.options.unit.empty() && UnitSize(type.unit))) {
    is_scaled_ = true;
    name_ = Printable(type.name);
  } else if (type.unit == "bytes") {
    name_ = view.options.show_bytes ? "B" : "MB";
  } else {
    name_ = view.kind.unit == "objects" ? "objects" : Printable(type.name);
  }
}

std::string PlainUnits::Format(int64_t value) const {
  if (is_scaled_) return Scaled(view_, value);
  const double divided = value / view_.options.divide_by;
  if (name_ == "MB") return fmt::format("{:.1f}", divided / kMebibyte);
  return view_.options.divide_by == 1 ? std::to_string(value) : Decimal(divided, 2);
}

std::string PlainUnits::WithUnit(int64_t value) const {
  return is_scaled_ ? Format(value) : Format(value) + " " + name_;
}

std::string Scaled(const View& view, int64_t value) {
  if (view.options.divide_by == 1 && FindUnit(view.value_type().unit) == nullptr) {
    return std::to_string(value);
  }
  return Scaled(value / view.options.divide_by, view.value_type().unit, view.options.unit);
}

std::string Scaled(double value, std::string_view unit, std::string_view wanted_unit) {
  const Unit* from = FindUnit(unit);
  if (from == nullptr || value == 0) return Decimal(value, 2);
  const double amount = value * from->size;
  const Unit* to = FindUnit(wanted_unit);
  if (to == nullptr || to->is_time != from->is_time) to = &FittingUnit(amount, from->is_time);
  return Decimal(amount / to->size, 2) + std::string(to->symbol);
}

std::string LabelValue(const Label& label) {
  if (!label.text.empty()) return Printable(label.text);
  const std::string& unit = label.unit.empty() ? label.key : label.unit;
  return UnitSize(unit) ? Scaled(label.number, unit) : std::to_string(label.number);
}

std::string Percent(int64_t part, int64_t whole, int decimals) {
  return fmt::format("{:.{}f}%", whole == 0 || part == 0 ? 0 : 100.0 * part / whole, decimals);
}

std::string TimePerCall(const View& view, int64_t value, std::optional<int64_t> calls) {
  if (calls.value_or(0) <= 0 || view.nanoseconds_per_unit == 0 || view.is_comparison || value < 0) {
    return "-";
  }
  const double nanoseconds = value * view.nanoseconds_per_unit;
  if (value == 0) return "~0";
  const double each = nanoseconds / *calls;
  const Unit& unit = FittingUnit(each * 1.0005, true);  // 999.7 ns is 1 us, not 1000 ns.
  const double amount = each / unit.size;
  const bool is_rough = nanoseconds < (kReliableSamples - 0.5) * view.nanoseconds_per_sample;
  return fmt::format("{}{} {}", is_rough ? "~" : "",
                     Decimal(amount, amount >= 100  ? 0
                                     : amount >= 10 ? 1
                                                    : 2),
                     unit.symbol);
}

std::string CallCount(const View& view, std::optional<int64_t> calls) {
  if (!calls) return "-";
  return (view.is_comparison && *calls > 0 ? "+" : "") + std::to_string(*calls);
}

}  // namespace tally::pprof
