cmake_minimum_required(VERSION 3.20)
project(softhca VERSION 0.1.0 LANGUAGES C DESCRIPTION "An RDMA adapter emulated in user space")

option(SOFTHCA_WERROR "Make warnings errors" OFF)
option(SOFTHCA_TESTS "Build the tests, if CMocka is there" ON)
set(SOFTHCA_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE AND CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

include(cmake/Dependencies.cmake)
include(cmake/Flags.cmake)

# The build tree has the layout of an installed one, so the command works in place.
set(SOFTHCA_LIBRARY_FOLDER lib/softhca)

file(GLOB contract CONFIGURE_DEPENDS include/softhca/*.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${contract})
set(SOFTHCA_BUILD "${PROJECT_VERSION} ${RDMA_CORE_RELEASE}")
foreach(header ${contract})
  file(SHA256 ${header} header_hash)
  string(SHA256 SOFTHCA_BUILD "${SOFTHCA_BUILD} ${header_hash}")
endforeach()
string(SUBSTRING ${SOFTHCA_BUILD} 0 16 SOFTHCA_BUILD)
configure_file(cmake/version.h.in include/softhca/version.h @ONLY)

add_subdirectory(provider)
add_subdirectory(emulator)

if(SOFTHCA_TESTS AND CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  enable_testing()
  add_subdirectory(tests)
endif()
