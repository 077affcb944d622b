# softhca as its users get it, from outside the checkout. Stock programs can't load sanitizers.
if(SOFTHCA_SANITIZE OR CMAKE_CROSSCOMPILING OR NOT SOFTHCA_INSTALL)
  return()
endif()

set(environment BUILD=${PROJECT_BINARY_DIR} PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/clients)
file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file ${files})
  get_filename_component(module ${file} NAME_WE)
  string(REGEX REPLACE "^test_" "install." name ${module})
  add_test(NAME ${name} COMMAND ${SOFTHCA_PYTHON} -B -m unittest -v ${module}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  # Each installation rewrites the build's manifest.
  set_tests_properties(${name} PROPERTIES LABELS install TIMEOUT 1800 ENVIRONMENT "${environment}"
                                          RESOURCE_LOCK install_manifest)
endforeach()
