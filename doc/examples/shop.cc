// The manual's example: two clerks price orders and note them in a journal. It has a slow search,
// a rare slow call, a contended lock and growing memory. `shop [ORDERS]` sets each clerk's work.
#include <pthread.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

struct Item {
  std::string name;
  int cents;
};

std::vector<Item> catalog;
std::vector<std::string> journal;
std::mutex journal_lock;

std::string ItemName(int number) { return "catalog-item-" + std::to_string(100000 + number); }

void LoadCatalog() {
  for (int number = 0; number < 2000; ++number) catalog.push_back({ItemName(number), number});
}

int FindPrice(const std::string& name) {
  for (const Item& item : catalog) {
    if (item.name == name) return item.cents;
  }
  return 0;
}

int Total(int order) {
  int cents = 0;
  for (int line = 0; line < 8; ++line) {
    cents += FindPrice(ItemName((order + 251 * line) % 2000));
  }
  return cents;
}

int Discount(int order) {
#ifdef BULK_DISCOUNT
  if (Total(order) > 8000) return 500;
#endif
  return FindPrice(ItemName(order % 100));
}

// The sleep stands for a slow disk.
void FlushJournal() {
  std::this_thread::sleep_for(std::chrono::milliseconds(80));
  journal.clear();
}

void WriteJournal(int cents) {
  std::string entry = std::to_string(cents) + std::string(1000, '.');
  const std::lock_guard<std::mutex> guard(journal_lock);
  journal.push_back(entry);
  if (journal.size() == 12000) FlushJournal();
}

void HandleOrder(int order) { WriteJournal(Total(order) - Discount(order)); }

void RunClerk(int orders) {
  pthread_setname_np(pthread_self(), "clerk");
  for (int order = 0; order < orders; ++order) HandleOrder(order);
}

int main(int argc, char** argv) {
  const int orders = argc > 1 ? std::atoi(argv[1]) : 15000;
  LoadCatalog();
  std::thread first(RunClerk, orders), second(RunClerk, orders);
  first.join();
  second.join();
  std::printf("%d orders\n", 2 * orders);
}
