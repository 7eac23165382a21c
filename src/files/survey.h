// Finds the columns of JSON or CSV files, from every one of their values.
#pragma once
#include <span>
#include <string_view>

#include "files/blocks.h"
#include "files/job.h"

namespace tarn::files {

// Adds to the job's columns, and sets its habits and those of its files. A column that is known or
// declared keeps its type, and a new one gets the first that changes none of its values. Throws
// kInvalidArgument if those of a new one have two meanings.
void Survey(Job& job, const Open& open);

// The same for the values of key=value folders.
Type TypeOfFolders(std::span<const std::string_view> values, const Options& options);

}  // namespace tarn::files
