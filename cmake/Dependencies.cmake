# Finds the libraries, and works out which private ABI this libibverbs has.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

pkg_check_modules(IBVERBS REQUIRED IMPORTED_TARGET libibverbs)
pkg_check_modules(ISAL REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)

# libev has no pkg-config file.
find_path(EV_INCLUDE_DIR ev.h REQUIRED)
find_library(EV_LIBRARY ev REQUIRED)
add_library(softhca_ev INTERFACE)
target_include_directories(softhca_ev SYSTEM INTERFACE ${EV_INCLUDE_DIR})
target_link_libraries(softhca_ev INTERFACE ${EV_LIBRARY})

# pkg-config's version is 1.x.RELEASE.y.
string(REPLACE "." ";" version_parts ${IBVERBS_VERSION})
list(GET version_parts 2 RDMA_CORE_RELEASE)
if(RDMA_CORE_RELEASE LESS 36 OR RDMA_CORE_RELEASE GREATER 65)
  message(FATAL_ERROR "softhca knows the private ABI of rdma-core 36 to 65, "
                      "but this is rdma-core ${RDMA_CORE_RELEASE}.")
endif()
set(RDMA_CORE_PRIVATE_ABI 34)
foreach(release 57 59 64 65)
  if(RDMA_CORE_RELEASE GREATER_EQUAL release)
    set(RDMA_CORE_PRIVATE_ABI ${release})
  endif()
endforeach()
