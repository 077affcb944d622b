add_python_tests(clients)

# The tests build it with mpicc. This gives it the project's warnings, and clang-tidy its flags.
pkg_check_modules(OPEN_MPI IMPORTED_TARGET ompi-c)
if(OPEN_MPI_FOUND)
  add_library(mpi_collectives OBJECT mpi_collectives.c)
  target_link_libraries(mpi_collectives PRIVATE softhca_flags PkgConfig::OPEN_MPI)
endif()
