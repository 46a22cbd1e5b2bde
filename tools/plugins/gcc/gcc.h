// GCC's headers, in the order that they need. They forbid some names, so include this last.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

// clang-format off
#include <gcc-plugin.h>
#include <tree.h>
#include <tree-pass.h>
#include <context.h>
#include <gimple.h>
#include <gimple-iterator.h>
#include <ssa.h>
#include <stringpool.h>
#include <attribs.h>
#include <builtins.h>
#include <calls.h>
#include <cfgloop.h>
#include <cgraph.h>
#include <diagnostic-core.h>
#include <file-prefix-map.h>
#include <fold-const.h>
#include <langhooks.h>
#include <output.h>
#include <toplev.h>
#include <tree-cfg.h>
#include <tree-eh.h>
#include <tree-into-ssa.h>
#include <tree-scalar-evolution.h>
#include <tree-ssa-loop.h>
#include <tree-ssa-loop-niter.h>
// clang-format on
