cmake_minimum_required(VERSION 3.20)
project(loopback C)

add_executable(loopback loopback.c)
target_link_libraries(loopback PRIVATE ibverbs)

enable_testing()
find_program(SOFTHCA softhca REQUIRED)
set(run ${SOFTHCA} run --isolated --check strict --timeout 60)
set(program $<TARGET_FILE:loopback>)

add_test(NAME plain COMMAND ${run} -- ${program})
add_test(NAME lossy COMMAND ${run} --fault drop=5%,reorder=2% --seed 1 -- ${program})
add_test(NAME shuffled COMMAND ${run} --shuffle --seed 1 -- ${program})
add_test(NAME error_paths COMMAND ${SOFTHCA} sweep -- ${program})
