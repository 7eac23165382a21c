# The fuzzers, as one program. It is a project of its own because libFuzzer needs Clang, and because
# leaving out all that needs Arrow or the AWS SDK keeps its build short.
cmake_minimum_required(VERSION 3.29)
project(tarn_fuzz LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
cmake_path(GET PROJECT_SOURCE_DIR PARENT_PATH root)

file(GLOB sources CONFIGURE_DEPENDS *.cc ${root}/src/base/*.cc ${root}/src/schema/*.cc
  ${root}/src/avro/*.cc ${root}/src/iceberg/*.cc ${root}/src/files/*.cc)
list(FILTER sources EXCLUDE REGEX "(_test|/test_[a-z_]+)\\.cc$")
list(FILTER sources EXCLUDE REGEX "/(base/log|http_client|worker_pool|long_waits|delete_file)\\.cc$")
foreach(name delta/actions delta/actions_json delta/commit delta/definition delta/deletion_vector
    delta/log delta/partition_value delta/schema_json delta/stats publish/footer table/pruning)
  list(APPEND sources ${root}/src/${name}.cc)
endforeach()

add_executable(tarn_fuzz ${sources})
target_include_directories(tarn_fuzz PRIVATE ${root} ${root}/src)
target_precompile_headers(tarn_fuzz PRIVATE
  <algorithm> <functional> <map> <set> <variant> <fmt/format.h> <nlohmann/json.hpp>)
target_compile_definitions(tarn_fuzz PRIVATE _GLIBCXX_ASSERTIONS)
set(sanitize -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_options(tarn_fuzz PRIVATE ${sanitize} -gline-tables-only
  -fsanitize-coverage-ignorelist=${PROJECT_SOURCE_DIR}/libraries.txt
  -fsanitize-ignorelist=${PROJECT_SOURCE_DIR}/libraries.txt)
target_link_options(tarn_fuzz PRIVATE ${sanitize})

find_package(fmt REQUIRED)
target_link_libraries(tarn_fuzz PRIVATE fmt::fmt)
foreach(name arrow crypto deflate iconv isal roaring simdjson snappy xxhash zstd)
  find_library(${name}_library ${name} REQUIRED)
  target_link_libraries(tarn_fuzz PRIVATE ${${name}_library})
endforeach()
