file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(keyfold_runner STATIC ${sources})
target_link_libraries(keyfold_runner
  PUBLIC keyfold_pipeline
  PRIVATE PkgConfig::prometheus ${CIVETWEB_CPP_LIBRARY} ${CIVETWEB_LIBRARY})
