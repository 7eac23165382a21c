// Assertions about the Error that a call throws.
#pragma once
#include <gtest/gtest.h>

#include <functional>
#include <string_view>

#include "base/error.h"

namespace tarn {

// Succeeds if `call` throws an Error with this code, and `words` in its message or hint.
inline testing::AssertionResult FailsWith(ErrorCode code, std::string_view words,
                                          const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    const bool says = std::string_view(error.what()).find(words) != std::string_view::npos;
    if (error.code() == code && says) return testing::AssertionSuccess();
    return testing::AssertionFailure()
           << "it throws code " << static_cast<int>(error.code()) << ": " << error.what();
  }
  return testing::AssertionFailure() << "it throws nothing";
}

}  // namespace tarn

#define EXPECT_FAILS(code, words, ...) \
  EXPECT_TRUE(::tarn::FailsWith(::tarn::ErrorCode::code, words, [&] { (void)(__VA_ARGS__); }))
