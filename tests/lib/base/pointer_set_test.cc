#include "lib/base/pointer_set.h"

#include <set>

#include "tests/support/random.h"

namespace tally {
namespace {

TEST_CASE("a pointer set holds what a std::set would, whatever collides", "[base]") {
  test::ForGrowingSizes([](test::Random& random, size_t size) {
    const size_t crowding = 1 + random.Below(40);
    static int objects[300];
    const auto hash = [&](const int* object) { return (object - objects) / crowding * 127; };
    PointerSet<int> set;
    std::set<int*> model;
    for (size_t step = 0; step < 3 * size; ++step) {
      int* object = &objects[random.Below(300)];
      if (model.erase(object) != 0) {
        set.Erase(hash(object), object);
      } else {
        model.insert(object);
        REQUIRE(set.Insert(hash(object), object));
      }
    }
    for (int& object : objects) {
      const bool found = set.Find(hash(&object), [&](int& other) { return &other == &object; });
      REQUIRE(found == model.contains(&object));
    }
    REQUIRE(set.size() == model.size());
    set.Clear();
  });
}

}  // namespace
}  // namespace tally
