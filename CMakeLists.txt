cmake_minimum_required(VERSION 3.29)
project(tarn VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers)
# The compiler is a fifth quicker if it does not collect its garbage.
add_compile_options(--param=ggc-min-heapsize=1500000)

find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# Every folder's tests link into this one program.
add_executable(tarn_test)
target_link_libraries(tarn_test PRIVATE GTest::gmock rapidcheck rapidcheck_gtest)
target_compile_options(tarn_test PRIVATE -O0)
target_precompile_headers(tarn_test PRIVATE <filesystem> <future> <ranges> <fmt/ranges.h>
  <nlohmann/json.hpp> <gmock/gmock.h> <rapidcheck/gtest.h>)

# Makes the calling folder the library tarn_<name>. Its *_test.cc files, and the helpers that they
# share in test_*.cc, go to the test program instead.
function(tarn_library name)
  cmake_parse_arguments(ARG "" "" "USES;LIBRARIES" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  file(GLOB tests CONFIGURE_DEPENDS *_test.cc test_*.cc)
  list(REMOVE_ITEM sources ${tests} ${CMAKE_CURRENT_SOURCE_DIR}/main.cc)
  list(TRANSFORM ARG_USES PREPEND tarn_)
  add_library(tarn_${name} STATIC ${sources})
  target_include_directories(tarn_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(tarn_${name} PUBLIC ${ARG_USES} ${ARG_LIBRARIES})
  target_sources(tarn_test PRIVATE ${tests})
  target_link_libraries(tarn_test PRIVATE tarn_${name})
endfunction()

# Writes NAME.inc, which lists the files as pairs of string literals, for the calling folder.
function(tarn_embed name folder)
  foreach(path IN LISTS ARGN)
    file(READ ${folder}/${path} bytes HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
    string(APPEND literals "{\"${path}\", \"${bytes}\"sv},\n")
  endforeach()
  file(GENERATE OUTPUT ${name}.inc CONTENT "${literals}")
endfunction()

file(GLOB folders CONFIGURE_DEPENDS src/*/CMakeLists.txt)
foreach(folder IN LISTS folders)
  cmake_path(GET folder PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
