# Where the command and its libraries lie. It finds them from its own place, so either tree can move.

# In the build tree. The generator expression keeps CMake from adding a folder for each build type.
set(SOFTHCA_LIBRARY_FOLDER lib/softhca)
set(SOFTHCA_COMMAND_OUTPUT $<1:${PROJECT_BINARY_DIR}/bin>)
set(SOFTHCA_LIBRARY_OUTPUT $<1:${PROJECT_BINARY_DIR}/${SOFTHCA_LIBRARY_FOLDER}>)

# In an installed tree. GNUInstallDirs writes to the cache, which a parent project would notice.
set(SOFTHCA_INSTALLED_LIBRARY_FOLDER ../${SOFTHCA_LIBRARY_FOLDER})
if(SOFTHCA_INSTALL)
  include(GNUInstallDirs)
  file(RELATIVE_PATH SOFTHCA_INSTALLED_LIBRARY_FOLDER ${CMAKE_INSTALL_FULL_BINDIR}
       ${CMAKE_INSTALL_FULL_LIBDIR}/softhca)
  # A library that came from CMAKE_PREFIX_PATH is still found there.
  set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
endif()
