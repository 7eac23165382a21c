find_package(CLI11 REQUIRED)
find_package(mimalloc REQUIRED)
find_library(EDIT edit REQUIRED)
tarn_library(cli USES base storage publish verify catalog jobs sql server
  LIBRARIES CLI11::CLI11 ${EDIT} mimalloc)
# Parsing a command line takes microseconds however it is compiled, and optimising CLI11 is slow.
set_source_files_properties(verb.cc PROPERTIES
  COMPILE_DEFINITIONS TARN_VERSION="${PROJECT_VERSION}" COMPILE_OPTIONS -O0)

# demo.cc includes the demo table as string literals. The log comes last, so that the table is
# whole once it exists.
set(table ${PROJECT_SOURCE_DIR}/demo/table)
file(GLOB data_files CONFIGURE_DEPENDS RELATIVE ${table} ${table}/*=*/*.parquet)
file(GLOB log_files CONFIGURE_DEPENDS RELATIVE ${table} ${table}/_delta_log/*)
list(TRANSFORM data_files PREPEND ${table}/ OUTPUT_VARIABLE watched)
list(TRANSFORM log_files PREPEND ${table}/ OUTPUT_VARIABLE watched_log)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${watched} ${watched_log})
tarn_embed(demo_table ${table} ${data_files} ${log_files})
set_source_files_properties(demo.cc PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})

add_executable(tarn main.cc)
target_link_libraries(tarn PRIVATE tarn_cli mimalloc)
set_target_properties(tarn PROPERTIES BUILD_RPATH_USE_ORIGIN ON)
