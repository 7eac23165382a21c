find_package(OpenSSL REQUIRED)
find_library(PROMETHEUS prometheus-cpp-core REQUIRED)
tarn_library(server USES base catalog derived jobs sql LIBRARIES OpenSSL::SSL ${PROMETHEUS})

# console_routes.cc includes the console. It is bundled here so that the linter finds it too.
set(web ${PROJECT_SOURCE_DIR}/web)
file(GLOB_RECURSE web_sources CONFIGURE_DEPENDS ${web}/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${web_sources})
find_program(ESBUILD esbuild REQUIRED)
execute_process(COMMAND ${ESBUILD} console.ts console.css icon.svg index.html --bundle --minify
  --format=esm --loader:.html=copy --loader:.svg=copy --log-level=warning
  --outdir=${CMAKE_CURRENT_BINARY_DIR}/web WORKING_DIRECTORY ${web} COMMAND_ERROR_IS_FATAL ANY)
tarn_embed(console ${CMAKE_CURRENT_BINARY_DIR}/web index.html console.js console.css icon.svg)
set_source_files_properties(console_routes.cc PROPERTIES
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})

# Asio orders its handlers with fences, of which GCC warns that TSan ignores them.
set_source_files_properties(http_server.cc PROPERTIES COMPILE_OPTIONS -Wno-tsan)
