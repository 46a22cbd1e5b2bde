// Under _GLIBCXX_ASSERTIONS, which distributions build with, the standard headers report a failed
// check through a function of libstdc++. The build includes this before every file that must not
// need that library, so that the checks stay and come to us.
#pragma once

#ifdef _GLIBCXX_ASSERTIONS
extern "C" [[noreturn]] void tally_assertion_failed(const char* file, int line,
                                                    const char* function, const char* condition);

// std::__glibcxx_assert_fail
asm("_ZSt21__glibcxx_assert_failPKciS0_S0_ = tally_assertion_failed");
#endif
