# The core does no I/O. It is a library of its own, with no libev, and unit tests drive it directly.
file(GLOB core_sources CONFIGURE_DEPENDS wire/*.c hca/*.c transport/*.c management/*.c
     management/*/*.c)
add_library(softhca_core STATIC ${core_sources})
target_include_directories(softhca_core PUBLIC .)
target_link_libraries(softhca_core PUBLIC softhca_flags softhca_sanitizers PkgConfig::SOFTHCA_ISAL)

file(GLOB emulator_sources CONFIGURE_DEPENDS fabric/*.c schedule/*.c observe/*.c observe/*/*.c
     server/*.c server/*/*.c cli/*.c)
list(FILTER emulator_sources EXCLUDE REGEX "/cli/main\\.c$")
add_library(softhca_emulator STATIC ${emulator_sources})
target_link_libraries(softhca_emulator PUBLIC softhca_core softhca_ev PkgConfig::SOFTHCA_JANSSON Threads::Threads)
if(SOFTHCA_URING_FOUND)
  target_link_libraries(softhca_emulator PUBLIC PkgConfig::SOFTHCA_URING)
else()
  message(STATUS "liburing 2.3 was not found, so this softhca can't pin pages")
endif()
set_property(SOURCE server/memory/uring.c PROPERTY COMPILE_DEFINITIONS
             SOFTHCA_HAS_LIBURING=$<BOOL:${SOFTHCA_URING_FOUND}>)

# These are off the data path, so they are compiled to be small.
file(GLOB_RECURSE control_sources CONFIGURE_DEPENDS cli/*.c management/*.c observe/check/*.c
     observe/timeline/*.c server/control/*.c server/netlink/*.c server/sysfs/*.c)
set_property(SOURCE ${control_sources} PROPERTY COMPILE_OPTIONS
             $<$<CONFIG:Release,RelWithDebInfo>:-Os>)

include(observe/timeline/viewer/viewer.cmake)
softhca_join_viewer(${PROJECT_BINARY_DIR}/include/timeline.html.inc)

add_executable(softhca cli/main.c)
target_link_libraries(softhca PRIVATE softhca_emulator)
if(SOFTHCA_SANITIZE)
  target_sources(softhca PRIVATE ../cmake/sanitizer_options.c)
endif()
# Packed relocations need binutils 2.38 and glibc 2.36, the first to have arc4random.
include(CheckLinkerFlag)
include(CheckSymbolExists)
check_symbol_exists(arc4random stdlib.h SOFTHCA_HAS_GLIBC_2_36)
check_linker_flag(C "LINKER:--fatal-warnings,-z,pack-relative-relocs" SOFTHCA_CAN_PACK_RELOCATIONS)
if(SOFTHCA_HAS_GLIBC_2_36 AND SOFTHCA_CAN_PACK_RELOCATIONS)
  target_link_options(softhca PRIVATE LINKER:-z,pack-relative-relocs)
endif()
softhca_place(bin softhca)
add_dependencies(softhca softhca_provider softhca_preload)
