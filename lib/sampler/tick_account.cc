#include "lib/sampler/tick_account.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace tally {

TickAccount::Shares TickAccount::Divide(int64_t used_ns, int64_t seen_ns, bool has_slept) {
  // Code that is switched only on ticks uses just what they see. So if a sample has such a stretch
  // on one side, an unseen one on its other side was other code's.
  const bool in_step = std::abs(used_ns - seen_ns) <= tick_ns_ / 4;
  const bool adrift = !std::exchange(was_in_step_, in_step) && !in_step;
  // A busy machine puts any code out of step, so a first sleep is the surer sign of other code.
  const bool is_first_sleep = !std::exchange(had_slept_, has_slept) && has_slept;
  const int64_t own_ns = in_step ? used_ns : std::min(seen_ns, used_ns + unseen_ns_);
  owed_ns_ += own_ns;
  unseen_ns_ += used_ns - own_ns;

  // A thread that runs in bursts misses a few ticks by chance, which favours no function.
  const bool by_chance = unseen_ns_ <= std::max(4 * tick_ns_, period_ns_);
  Shares shares;
  if (by_chance && adrift) owed_ns_ += std::exchange(unseen_ns_, 0);
  if (!by_chance) {
    if (adrift && !is_first_sleep && has_last_stack_) {
      shares.shared_periods = (unseen_ns_ + period_ns_ / 2) / period_ns_;
    }
    unseen_ns_ = 0;
  }
  if (owed_ns_ > 0) {
    shares.periods = owed_ns_ / period_ns_;
    owed_ns_ %= period_ns_;
  }
  has_last_stack_ = shares.periods != 0 || shares.shared_periods != 0;
  return shares;
}

}  // namespace tally
