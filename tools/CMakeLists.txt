file(GLOB sources CONFIGURE_DEPENDS main.cpp cli/*.cpp)
add_executable(keyfold ${sources})
target_link_libraries(keyfold PRIVATE keyfold_allocator keyfold_runner CLI11::CLI11)
# It runs once, at the start, and takes the longest to optimise.
set_source_files_properties(cli/command_line.cpp PROPERTIES
  COMPILE_OPTIONS -O0 COMPILE_DEFINITIONS KEYFOLD_VERSION="${PROJECT_VERSION}")

add_executable(keyfold-reference reference/main.cpp)
target_link_libraries(keyfold-reference PRIVATE keyfold_allocator keyfold_pipeline)
