# Inside another project, softhca is a tool, and not code under test. So it drops that project's
# warnings, sanitizers, coverage and build type: the preload library goes into every program, and
# can't need a runtime. Flags that choose a toolchain stay. All of this ends with softhca's folder.

foreach(property COMPILE_DEFINITIONS COMPILE_OPTIONS INCLUDE_DIRECTORIES LINK_OPTIONS LINK_LIBRARIES)
  set_property(DIRECTORY PROPERTY ${property} "")
endforeach()

set(unwanted "-W[^ ,]*|--?pedantic[^ ]*|-ansi|-f(no-)?sanitize[^ ]*|--coverage|-ftest-coverage"
             "-fprofile[^ ]*|-fcoverage[^ ]*|-pg|-static")
list(JOIN unwanted | unwanted)
string(TOUPPER "${CMAKE_BUILD_TYPE};${CMAKE_CONFIGURATION_TYPES}" build_types)

foreach(flags CMAKE_C_FLAGS CMAKE_EXE_LINKER_FLAGS CMAKE_MODULE_LINKER_FLAGS)
  # Each flag gets a space of its own on both sides, so that neighbours match too.
  string(REPLACE " " "  " spaced " ${${flags}} ")
  string(REGEX REPLACE " (${unwanted}) " "" spaced "${spaced}")
  string(REPLACE "  " " " ${flags} "${spaced}")
  foreach(type ${build_types})
    set(${flags}_${type} "")
  endforeach()
endforeach()
string(APPEND CMAKE_C_FLAGS " -O2 -g -DNDEBUG")

foreach(setting UNITY_BUILD COMPILE_WARNING_AS_ERROR C_CLANG_TIDY C_CPPCHECK C_INCLUDE_WHAT_YOU_USE)
  set(CMAKE_${setting} "")
endforeach()
