pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
if(NOT CMOCKA_FOUND)
  message(STATUS "CMocka was not found, so the tests are not built")
  return()
endif()

add_library(PkgConfig::IBVERBS ALIAS PkgConfig::SOFTHCA_IBVERBS)
add_library(PkgConfig::ISAL ALIAS PkgConfig::SOFTHCA_ISAL)
add_library(PkgConfig::JANSSON ALIAS PkgConfig::SOFTHCA_JANSSON)

# Each folder holds one kind of test.
file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
