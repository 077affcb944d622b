# Finds the libraries, and works out which private ABI this libibverbs has.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

# The results are cached, and a parent project may use the plain names for its own.
pkg_check_modules(SOFTHCA_IBVERBS REQUIRED IMPORTED_TARGET libibverbs)
pkg_check_modules(SOFTHCA_ISAL REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(SOFTHCA_JANSSON REQUIRED IMPORTED_TARGET jansson)

# libev has no pkg-config file.
find_path(SOFTHCA_EV_INCLUDE_DIR ev.h REQUIRED)
find_library(SOFTHCA_EV_LIBRARY ev REQUIRED)
add_library(softhca_ev INTERFACE)
target_include_directories(softhca_ev SYSTEM INTERFACE ${SOFTHCA_EV_INCLUDE_DIR})
target_link_libraries(softhca_ev INTERFACE ${SOFTHCA_EV_LIBRARY})

# pkg-config's version is 1.x.RELEASE.y.
string(REPLACE "." ";" version_parts ${SOFTHCA_IBVERBS_VERSION})
list(GET version_parts 2 RDMA_CORE_RELEASE)

# Each row is the first and last release with the same layouts, and the number of their private ABI.
# The extended QP grew in 44 and 45, and the table of operations in 62, all without a new number.
set(RDMA_CORE_PRIVATE_ABI "")
foreach(row "36;43;34" "44;44;34" "45;56;34" "57;58;57" "59;61;59" "62;63;59" "64;64;64" "65;65;65")
  list(POP_FRONT row RDMA_CORE_FIRST RDMA_CORE_LAST)
  if(RDMA_CORE_RELEASE GREATER_EQUAL RDMA_CORE_FIRST AND RDMA_CORE_RELEASE LESS_EQUAL RDMA_CORE_LAST)
    set(RDMA_CORE_PRIVATE_ABI ${row})
    break()
  endif()
endforeach()
if(NOT RDMA_CORE_PRIVATE_ABI)
  message(FATAL_ERROR "softhca knows the private ABI of rdma-core 36 to ${RDMA_CORE_LAST}, "
                      "but this is rdma-core ${RDMA_CORE_RELEASE}.")
endif()
