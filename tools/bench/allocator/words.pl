# Fills and empties hashes of arrays of strings, for the allocator's benchmark.
use strict;
for my $round (1 .. 4) {
  my %index;
  push @{$index{"word" . $_ * 7919 % 30011}}, "line $_ " x (1 + $_ % 5) for 1 .. 100000;
  my $text = join "\n", map { join ",", $_, @{$index{$_}} } keys %index;
}
