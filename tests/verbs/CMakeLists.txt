# Black-box tests: programs that use the real libibverbs, under `softhca run`.
file(GLOB fixture_sources CONFIGURE_DEPENDS fixture/*.c)
add_library(softhca_verbs_fixture STATIC ${fixture_sources})
target_include_directories(softhca_verbs_fixture PUBLIC .)
target_link_libraries(softhca_verbs_fixture PUBLIC softhca_flags softhca_sanitizers
                                                   PkgConfig::IBVERBS PkgConfig::CMOCKA Threads::Threads)

function(add_verbs_program name source)
  add_executable(verbs_${name} ${source})
  target_link_libraries(verbs_${name} PRIVATE softhca_verbs_fixture)
endfunction()

# Runs a program once for each wire, as verbs.PROGRAM[.VARIANT].WIRE.
function(add_verbs_runs program)
  cmake_parse_arguments(PARSE_ARGV 1 run "" VARIANT "WRAPPER;OPTIONS;WIRES")
  if(NOT run_WIRES)
    set(run_WIRES auto udp)
  endif()
  foreach(wire ${run_WIRES})
    string(JOIN . name verbs ${program} ${run_VARIANT} ${wire})
    add_test(NAME ${name} COMMAND ${run_WRAPPER} ${PROJECT_BINARY_DIR}/bin/softhca run --isolated
                                  --wire ${wire} ${run_OPTIONS} -- $<TARGET_FILE:verbs_${program}>)
    set_tests_properties(${name} PROPERTIES LABELS verbs TIMEOUT 300)
  endforeach()
endfunction()

function(add_verbs_test name)
  add_verbs_program(${name} ${name}.c)
  add_verbs_runs(${name} ${ARGN})
endfunction()

foreach(name rc rc_errors rc_retries posting qp_states cq async_events)
  add_verbs_test(${name})
endforeach()

foreach(name rc)
  add_verbs_runs(${name} VARIANT two_devices OPTIONS --devices 2)
  add_verbs_runs(${name} VARIANT infiniband OPTIONS --devices 2 --link infiniband)
endforeach()
