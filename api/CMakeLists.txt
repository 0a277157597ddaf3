file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(keyfold_library SHARED ${sources})
add_library(keyfold::keyfold ALIAS keyfold_library)
set_target_properties(keyfold_library PROPERTIES
  OUTPUT_NAME keyfold EXPORT_NAME keyfold VERSION ${PROJECT_VERSION} SOVERSION 0 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_sources(keyfold_library PUBLIC FILE_SET HEADERS FILES keyfold/keyfold.h)
target_compile_features(keyfold_library PUBLIC cxx_std_20)
target_link_libraries(keyfold_library PRIVATE keyfold_runner)
target_link_options(keyfold_library PRIVATE -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
