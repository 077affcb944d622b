# Debian's pyverbs and Scapy are installed for the system's Python, whatever comes first on PATH.
set(SOFTHCA_PYTHON /usr/bin/python3 CACHE FILEPATH "The Python that has pyverbs and Scapy")

file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file ${files})
  get_filename_component(module ${file} NAME_WE)
  string(REGEX REPLACE "^test_" "clients." name ${module})

  # The command-line tests load no provider, so they alone can run in a build with sanitizers.
  if(module MATCHES "^test_cli_")
    set(labels clients cli)
  elseif(SOFTHCA_SANITIZE)
    continue()
  else()
    set(labels clients)
  endif()

  add_test(NAME ${name} COMMAND ${SOFTHCA_PYTHON} -B -m unittest -v ${module}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES LABELS "${labels}" TIMEOUT 600
                                          ENVIRONMENT BUILD=${PROJECT_BINARY_DIR})
endforeach()

# The tests build it with mpicc. This gives it the project's warnings, and clang-tidy its flags.
pkg_check_modules(OPEN_MPI IMPORTED_TARGET ompi-c)
if(OPEN_MPI_FOUND)
  add_library(mpi_collectives OBJECT mpi_collectives.c)
  target_link_libraries(mpi_collectives PRIVATE softhca_flags PkgConfig::OPEN_MPI)
endif()
