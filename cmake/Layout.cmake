# Where the command and its libraries lie. It finds them from its own place, so either tree can move.

# In the build tree.
set(SOFTHCA_LIBRARY_FOLDER lib/softhca)

# Builds the targets in ARGN into that folder, with no place or name of its own for a build type.
function(softhca_place folder)
  set(output ${PROJECT_BINARY_DIR}/${folder})
  set_target_properties(${ARGN} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${output}
                                           LIBRARY_OUTPUT_DIRECTORY ${output})
  foreach(type ${CMAKE_BUILD_TYPE} ${CMAKE_CONFIGURATION_TYPES})
    string(TOUPPER ${type} type)
    set_target_properties(${ARGN} PROPERTIES RUNTIME_OUTPUT_DIRECTORY_${type} ${output}
                                             LIBRARY_OUTPUT_DIRECTORY_${type} ${output}
                                             ${type}_POSTFIX "")
  endforeach()
endfunction()

# In an installed tree. GNUInstallDirs writes to the cache, which a parent project would notice.
set(SOFTHCA_INSTALLED_LIBRARY_FOLDER ../${SOFTHCA_LIBRARY_FOLDER})
if(SOFTHCA_INSTALL)
  include(GNUInstallDirs)
  file(RELATIVE_PATH SOFTHCA_INSTALLED_LIBRARY_FOLDER ${CMAKE_INSTALL_FULL_BINDIR}
       ${CMAKE_INSTALL_FULL_LIBDIR}/softhca)
  # A library that came from CMAKE_PREFIX_PATH is still found there.
  set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
endif()
