// Counts primes twice: by trial division, and with a sieve.
#include <stdio.h>
#include <stdlib.h>

enum { LIMIT = 3000000 };

static int is_prime(int number) {
  for (int divisor = 2; divisor * divisor <= number; divisor++) {
    if (number % divisor == 0) return 0;
  }
  return 1;
}

static int count_by_division(void) {
  int count = 0;
  for (int number = 2; number < LIMIT; number++) count += is_prime(number);
  return count;
}

static void cross_out(char* composite, int prime) {
  for (int multiple = 2 * prime; multiple < LIMIT; multiple += prime) composite[multiple] = 1;
}

static int count_by_sieve(void) {
  char* composite = calloc(LIMIT, 1);
  int count = 0;
  for (int number = 2; number < LIMIT; number++) {
    if (composite[number]) continue;
    cross_out(composite, number);
    count++;
  }
  free(composite);
  return count;
}

int main(void) { printf("%d = %d primes\n", count_by_division(), count_by_sieve()); }
