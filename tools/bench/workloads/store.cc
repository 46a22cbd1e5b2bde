// For LevelDB, in memory: its comparators, iterators, files and caches are all virtual.
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>

#include "helpers/memenv/memenv.h"
#include "leveldb/db.h"
#include "leveldb/env.h"

static std::string Key(unsigned& seed) {
  seed = seed * 1103515245 + 12345;
  return "key-" + std::to_string((seed >> 8) % 200000);
}

int main(int argc, char** argv) {
  const int rounds = argc > 1 ? std::atoi(argv[1]) : 1;
  leveldb::Options options;
  options.env = leveldb::NewMemEnv(leveldb::Env::Default());
  options.create_if_missing = true;
  options.write_buffer_size = 1 << 20;
  leveldb::DB* db;
  if (!leveldb::DB::Open(options, "/store", &db).ok()) return 1;
  unsigned seed = 1;
  size_t bytes = 0;
  for (int round = 0; round < 2 * rounds; ++round) {
    for (int i = 0; i < 60000; ++i) db->Put({}, Key(seed), "a value of some thirty letters");
    db->CompactRange(nullptr, nullptr);
    std::string value;
    for (int i = 0; i < 60000; ++i) bytes += db->Get({}, Key(seed), &value).ok() ? value.size() : 0;
    for (int scan = 0; scan < 10; ++scan) {
      const std::unique_ptr<leveldb::Iterator> at(db->NewIterator({}));
      for (at->SeekToFirst(); at->Valid(); at->Next()) bytes += at->value().size();
    }
  }
  std::printf("%zu\n", bytes);
  delete db;
}
