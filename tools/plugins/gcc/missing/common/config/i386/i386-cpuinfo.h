// Debian 11's gcc-10-plugin-dev lacks this header. The others need only this name from it.
#pragma once

enum feature_priority { kNoFeaturePriority };
