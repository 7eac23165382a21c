find_package(CLI11 REQUIRED)
find_package(mimalloc REQUIRED)
tarn_library(cli USES base storage publish LIBRARIES CLI11::CLI11)
# Parsing a command line takes microseconds however it is compiled, and optimising CLI11 is slow.
set_source_files_properties(verb.cc PROPERTIES
  COMPILE_DEFINITIONS TARN_VERSION="${PROJECT_VERSION}" COMPILE_OPTIONS -O0)

add_executable(tarn main.cc)
target_link_libraries(tarn PRIVATE tarn_cli mimalloc)
set_target_properties(tarn PROPERTIES BUILD_RPATH_USE_ORIGIN ON)
