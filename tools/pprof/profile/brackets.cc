#include "tools/pprof/profile/brackets.h"

#include "tools/pprof/base/strings.h"

namespace tally::pprof {

size_t OperatorLength(std::string_view text, size_t at) {
  constexpr std::string_view kOperator = "operator";
  std::string_view rest = text.substr(at);
  if (!Consume(rest, kOperator) || (at > 0 && IsWordCharacter(text[at - 1])) ||
      (!rest.empty() && IsWordCharacter(rest.front())))
    return 0;
  for (const std::string_view sign :
       {"()", "[]", "<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "<", ">"}) {
    if (rest.starts_with(sign)) return kOperator.size() + sign.size();
  }
  return kOperator.size();
}

size_t SkipGroup(std::string_view text, size_t at) {
  int angles = 0;
  int parentheses = 0;
  bool after_parenthesis = false;  // There `<` compares: (a)<(b).
  do {
    if (const size_t length = text[at] == 'o' ? OperatorLength(text, at) : 0) {
      at += length;
      after_parenthesis = false;
      continue;
    }
    const char c = text[at++];
    parentheses += (c == '(') - (c == ')');
    if (parentheses == 0) {
      if (c == '<' && after_parenthesis) {
        at += at < text.size() && text[at] == '<';
      } else {
        angles += (c == '<') - (c == '>' && text[at - 2] != '-');
      }
    }
    after_parenthesis = c == ')';
  } while (at < text.size() && (angles > 0 || parentheses > 0));
  return at;
}

}  // namespace tally::pprof
