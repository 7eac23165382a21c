// Deletes the files in an output folder that no snapshot references any more.
#pragma once
#include <cstdint>
#include <optional>

#include "publish/context.h"
#include "publish/view.h"

namespace tarn::publish {

// A file goes once it has been seen unreferenced for the table's grace period; garbage.json keeps
// those times. Sweeps are a quarter of that period apart, so most calls do nothing. Returns when
// to call again if the view stays as it is, or nullopt for never.
std::optional<int64_t> Sweep(const Context& context, const View& view);

}  // namespace tarn::publish
