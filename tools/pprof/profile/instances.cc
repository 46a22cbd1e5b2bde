#include "tools/pprof/profile/instances.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "tools/pprof/base/strings.h"
#include "tools/pprof/profile/brackets.h"

namespace tally::pprof {
namespace {

constexpr size_t kShortSignature = 50;
constexpr int kMaxDepth = 32;
constexpr std::string_view kLeftOut = "...";

// The position of the first of `signs` from `at` on that is not part of an operator's name.
size_t FindSign(std::string_view text, size_t at, std::string_view signs) {
  while (at < text.size()) {
    if (text.substr(at).starts_with(kAnonymous)) {
      at += kAnonymous.size();
    } else if (const size_t length = text[at] == 'o' ? OperatorLength(text, at) : 0) {
      at += length;
    } else if (signs.find(text[at]) != std::string_view::npos) {
      break;
    } else {
      ++at;
    }
  }
  return at;
}

std::string Without(std::string_view text, std::string_view part) {
  std::string rest(text);
  for (size_t at = 0; (at = rest.find(part, at)) != std::string::npos;) rest.erase(at, part.size());
  return rest;
}

// ns::T const* gives T const*. What follows a bracket, as in A<>::type, stays.
std::string WithoutScopes(std::string_view text) {
  std::string result;
  size_t word = std::string::npos;  // Where the last one begins in the result.
  while (!text.empty()) {
    if (word != std::string::npos && text.starts_with("::") && !text.starts_with("::*")) {
      result.resize(std::exchange(word, std::string::npos));
      text.remove_prefix(2);
      continue;
    }
    const bool is_in_word = IsWordCharacter(text.front()) || (text.front() & 0x80) != 0;
    word = is_in_word ? std::min(word, result.size()) : std::string::npos;
    result += text.front();
    text.remove_prefix(1);
  }
  return result;
}

// A function's name, or an argument or parameter in it, and how much of it is shown.
class Term {
 public:
  Term(std::string_view text, int depth) : text_(text), depth_(depth) {}

  // The piece and the argument to go into, level by level.
  using Path = std::vector<std::pair<size_t, size_t>>;

  std::string_view text() const { return text_; }

  // Shows this term, and all that is in it down to `levels`, with every list of parameters.
  void ShowAll(int levels) {
    Show();
    shows_parameters_ = true;
    for (Piece& piece : pieces_) {
      if (levels == 0 && piece.bracket != '(') continue;
      for (Term& argument : piece.arguments) argument.ShowAll(0);
    }
  }

  // Shows the terms along a path, as far as there are any. With `is_wording`, also the scopes and
  // qualifiers of the last one.
  void Show(std::span<const Path::value_type> path, bool is_wording) {
    Show();
    if (path.empty()) {
      shows_parameters_ |= is_wording;
      shows_scopes_ |= is_wording;
      return;
    }
    const auto [piece, argument] = path.front();
    if (piece >= pieces_.size()) return;
    shows_parameters_ |= pieces_[piece].bracket == '(';
    if (argument >= pieces_[piece].arguments.size()) return;
    pieces_[piece].arguments[argument].Show(path.subspan(1), is_wording);
  }

  // The way to the first term that is not as in `other`. Both must look the same so far. Returns
  // whether showing that term is not enough, since only its scopes or qualifiers differ.
  bool FindDifference(Term& other, Path& path) {
    Parse();
    other.Parse();
    if (Outline() != other.Outline()) return is_shown_;
    for (size_t i = 0; i < std::min(pieces_.size(), other.pieces_.size()); ++i) {
      std::vector<Term>&ours = pieces_[i].arguments, &theirs = other.pieces_[i].arguments;
      const auto [our, their] = std::ranges::mismatch(ours, theirs, {}, &Term::text, &Term::text);
      if (our == ours.end() && their == theirs.end()) continue;
      path.emplace_back(i, our - ours.begin());
      return our != ours.end() && their != theirs.end() && our->FindDifference(*their, path);
    }
    return true;
  }

  std::string Spell() const {
    std::string result;
    for (const Piece& piece : pieces_) {
      const bool is_last = &piece == &pieces_.back();
      if (depth_ == 0 && !shows_parameters_ && piece.bracket == '(' && !is_last &&
          &piece + 1 == &pieces_.back()) {
        return result + Words(piece, shows_scopes_);
      }
      result += Words(piece, shows_scopes_);
      if (is_last) break;
      const std::string arguments = SpellArguments(piece);
      if (piece.bracket == '<') {
        result += "<" + (arguments == kLeftOut ? "" : arguments) + ">";
      } else if (shows_parameters_ || depth_ > 0) {
        result += "(" + arguments + ")";
      }
    }
    return result;
  }

 private:
  // Words, and the list in brackets after them. The last piece of a term has only words.
  struct Piece {
    std::string_view words;
    char bracket = 0;
    std::vector<Term> arguments{};
  };

  void Show() {
    Parse();
    is_shown_ = true;
  }

  void Parse() {
    if (!pieces_.empty()) return;
    size_t at = 0;
    for (size_t end = 0; depth_ < kMaxDepth;) {
      const size_t open = FindSign(text_, end, "<(");
      if (open == text_.size()) break;
      end = SkipGroup(text_, open);
      if (IsPartOfType(open, end)) continue;
      if (text_[end - 1] != (text_[open] == '<' ? '>' : ')')) break;
      pieces_.push_back({text_.substr(at, open - at), text_[open],
                         Arguments(Trim(text_.substr(open + 1, end - open - 2)))});
      at = end;
    }
    pieces_.push_back({text_.substr(at)});
  }

  // As in (Color)3, char (&) [5] and void (*)(int).
  bool IsPartOfType(size_t open, size_t end) const {
    return text_[open] == '(' && (open == 0 || text_[open - 1] == ' ') &&
           !Contains(text_.substr(open, end - open), "<");
  }

  std::vector<Term> Arguments(std::string_view list) const {
    std::vector<Term> arguments;
    for (size_t begin = 0, at = 0; begin < list.size();) {
      at = FindSign(list, at, "<(,");
      if (at < list.size() && list[at] != ',') {
        at = SkipGroup(list, at);
        continue;
      }
      arguments.emplace_back(Trim(list.substr(begin, at - begin)), depth_ + 1);
      begin = ++at;
    }
    return arguments;
  }

  std::string Words(const Piece& piece, bool with_scopes) const {
    if (with_scopes && depth_ > 0) return std::string(piece.words);
    std::string words = Without(piece.words, kAnonymous);
    if (!with_scopes) words = Without(words, "[abi:cxx11]");
    return depth_ == 0 ? words : WithoutScopes(words);
  }

  // All but the arguments, and the function's own qualifiers.
  std::string Outline() const {
    std::string outline;
    for (const Piece& piece : pieces_) {
      if (depth_ > 0 || piece.bracket != 0) outline += Words(piece, false) + piece.bracket;
    }
    return outline;
  }

  static std::string SpellArguments(const Piece& piece) {
    std::vector<std::string> parts;
    for (const Term& argument : piece.arguments) {
      std::string part = argument.is_shown_ ? argument.Spell() : std::string(kLeftOut);
      if (part != kLeftOut || parts.empty() || parts.back() != part) parts.push_back(part);
    }
    return Join(parts, ", ");
  }

  std::string_view text_;
  int depth_;
  bool is_shown_ = false;
  bool shows_parameters_ = false;  // And the qualifiers after them. Only for a function's name.
  bool shows_scopes_ = false;
  std::vector<Piece> pieces_;  // Made on first use.
};

// Empty unless all are short, and different.
std::vector<std::string> ShortSignatures(const std::vector<Term>& terms) {
  std::vector<std::string> names;
  std::set<std::string> seen;
  for (Term term : terms) {
    term.ShowAll(1);
    const std::string& name = names.emplace_back(term.Spell());
    if (name.size() > kShortSignature || !seen.insert(name).second) return {};
  }
  return names;
}

// Shows, in each set of terms that look the same, the first place where two of them differ, until
// no such set is left.
std::vector<std::string> ShowDifferences(std::vector<Term>& terms) {
  std::vector<std::string> names(terms.size());
  std::map<std::string, std::vector<size_t>> alike;
  std::vector<std::string> crowded;
  const auto respell = [&](size_t term, const Term::Path& path, bool is_wording) {
    terms[term].Show(path, is_wording);
    std::vector<size_t>& set = alike[names[term] = terms[term].Spell()];
    set.push_back(term);
    if (set.size() == 2) crowded.push_back(names[term]);
  };
  for (size_t term = 0; term < terms.size(); ++term) respell(term, {}, false);
  std::set<std::pair<std::string, std::vector<size_t>>> tried;
  while (!crowded.empty()) {
    const std::string name = std::move(crowded.back());
    crowded.pop_back();
    std::vector<size_t> set = std::exchange(alike[name], {});
    std::ranges::sort(set);
    if (!tried.emplace(name, set).second) {  // They differ in a way that is not understood here.
      for (const size_t term : set) names[term] = terms[term].text();
      continue;
    }
    Term::Path path;  // In the order of their texts, the first and the last differ soonest.
    const bool is_wording = terms[set.front()].FindDifference(terms[set.back()], path);
    for (const size_t term : set) respell(term, path, is_wording);
  }
  return names;
}

}  // namespace

std::vector<std::string> NamesByDifference(std::span<const std::string_view> full_names) {
  std::vector<std::string_view> sorted(full_names.begin(), full_names.end());
  std::ranges::sort(sorted);
  sorted.erase(std::unique(sorted.begin(), sorted.end()), sorted.end());
  std::vector<Term> terms;
  terms.reserve(sorted.size());
  for (const std::string_view name : sorted) terms.emplace_back(name, 0);
  std::vector<std::string> distinct = ShortSignatures(terms);
  if (distinct.empty()) distinct = ShowDifferences(terms);
  std::vector<std::string> names;
  for (const std::string_view name : full_names) {
    names.push_back(distinct[std::ranges::lower_bound(sorted, name) - sorted.begin()]);
  }
  return names;
}

std::string Abbreviate(std::string_view name, size_t limit) {
  std::string result;
  size_t at = 0;
  while (at < name.size() && result.size() + name.size() - at > limit) {
    const size_t open = FindSign(name, at, "<(");
    result += name.substr(at, open - at);
    if ((at = open) == name.size()) break;
    at = SkipGroup(name, open);
    const std::string_view group = name.substr(open, at - open);
    const bool is_closed = group.ends_with(group.front() == '<' ? '>' : ')');
    result += !is_closed || group.size() <= 5 ? group : group.front() == '<' ? "<>" : "(...)";
  }
  result += name.substr(at);
  if (result.size() <= limit) return result;
  const size_t kept = limit - std::min(limit, kLeftOut.size());
  const size_t scope = result.find("::", result.size() - kept);
  if (scope != std::string::npos) return std::string(kLeftOut) + result.substr(scope);
  // The last name is itself too long.
  const size_t last = result.rfind("::");
  const std::string_view own = std::string_view(result).substr(last == result.npos ? 0 : last + 2);
  size_t end = std::min(kept, own.size());
  while (end > 0 && end < own.size() && (own[end] & 0xc0) == 0x80) --end;
  return std::string(own.substr(0, end)) + std::string(end < own.size() ? kLeftOut : "");
}

}  // namespace tally::pprof
