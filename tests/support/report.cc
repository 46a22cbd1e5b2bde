#include "tests/support/report.h"

#include <nlohmann/json.hpp>

namespace tally::test {
namespace {

std::optional<int64_t> Count(const nlohmann::json& value) {
  return value.is_null() ? std::nullopt : std::optional(value.get<int64_t>());
}

template <typename Value>
int64_t SumNamed(const Report& report, const std::string& name, Value value) {
  int64_t sum = 0;
  for (const Report::Function& row : report.functions) sum += row.name == name ? value(row) : 0;
  return sum;
}

}  // namespace

Report::Report(const Sandbox& sandbox, const std::string& arguments) {
  const auto json = nlohmann::json::parse(sandbox.Must("pprof --json " + arguments));
  total = json.at("total");
  total_calls = Count(json.at("total_calls"));
  json.at("lost").get_to(lost);
  for (const auto& row : json.at("functions")) {
    functions.push_back({row.at("name"), row.at("full_name"), row.at("flat"), row.at("cum"),
                         Count(row.at("calls"))});
  }
  for (const auto& row : json.at("edges")) {
    const auto& caller = row.at("caller");
    edges.push_back({caller.is_null() ? "" : caller.get<std::string>(), row.at("callee"),
                     row.at("cum"), Count(row.at("calls"))});
  }
}

int64_t Report::Calls(const std::string& name) const {
  return SumNamed(*this, name, [](const Function& row) { return row.calls.value_or(0); });
}

int64_t Report::Calls(const std::string& caller, const std::string& callee) const {
  int64_t sum = 0;
  for (const Edge& row : edges) {
    if (row.caller == caller && row.callee == callee) sum += row.calls.value_or(0);
  }
  return sum;
}

int64_t Report::Flat(const std::string& name) const {
  return SumNamed(*this, name, [](const Function& row) { return row.flat; });
}

int64_t Report::Cum(const std::string& name) const {
  return SumNamed(*this, name, [](const Function& row) { return row.cum; });
}

}  // namespace tally::test
