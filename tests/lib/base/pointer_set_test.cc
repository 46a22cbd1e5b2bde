#include "lib/base/pointer_set.h"

#include <rapidcheck.h>

#include <catch2/catch.hpp>
#include <set>

namespace tally {
namespace {

TEST_CASE("a pointer set holds what a std::set would, whatever collides", "[base]") {
  CHECK(rc::check([](const std::vector<uint16_t>& toggles, uint8_t crowding) {
    static int objects[300];
    const auto hash = [&](const int* object) {
      return (object - objects) / (1 + crowding % 40) * 127;
    };
    PointerSet<int> set;
    std::set<int*> model;
    for (const uint16_t toggle : toggles) {
      for (int* object :
           {&objects[toggle % 300], &objects[toggle / 7 % 300], &objects[toggle / 49 % 300]}) {
        if (model.erase(object) != 0) {
          set.Erase(hash(object), object);
        } else {
          model.insert(object);
          RC_ASSERT(set.Insert(hash(object), object));
        }
      }
    }
    for (int& object : objects) {
      const bool found = set.Find(hash(&object), [&](int& other) { return &other == &object; });
      RC_ASSERT(found == model.contains(&object));
    }
    RC_ASSERT(set.size() == model.size());
    set.Clear();
  }));
}

}  // namespace
}  // namespace tally
