# softhca_add_test(NAME name [SWEEP] [OPTIONS option...] [WORKING_DIRECTORY folder]
#                  COMMAND program [argument...])
#
# A test that runs under `softhca run --isolated`, or under `softhca sweep`. The program may be a
# target. COMMAND comes last, and all that follows it is passed on as it is.
cmake_policy(VERSION 3.20)

# Appends an argument to some CMake code. A list would lose empty ones, and split at semicolons.
function(_softhca_append_argument variable argument)
  string(REGEX REPLACE "([\\\\\"$])" "\\\\\\1" escaped "${argument}")
  set(${variable} "${${variable}} \"${escaped}\"" PARENT_SCOPE)
endfunction()

function(softhca_add_test)
  set(section "")
  set(has_program FALSE)
  set(name "")
  set(sweeps FALSE)
  set(isolation --isolated)
  set(options "")
  set(command "")
  set(folder "${CMAKE_CURRENT_BINARY_DIR}")

  set(index 0)
  while(index LESS ARGC)
    set(argument "${ARGV${index}}")
    math(EXPR index "${index} + 1")
    if(section STREQUAL "COMMAND")
      # The target may be defined later, so a generator expression decides.
      if(NOT has_program AND argument MATCHES "^[A-Za-z0-9_.:+-]+$")
        set(exists "$<TARGET_EXISTS:${argument}>")
        set(argument "$<${exists}:$<TARGET_FILE:${argument}>>$<$<NOT:${exists}>:${argument}>")
      endif()
      set(has_program TRUE)
      _softhca_append_argument(command "${argument}")
    elseif(argument MATCHES "^(NAME|OPTIONS|WORKING_DIRECTORY|COMMAND)$")
      set(section "${argument}")
    elseif(argument STREQUAL "SWEEP")
      set(sweeps TRUE)
      set(section "")
    elseif(section STREQUAL "NAME")
      set(name "${argument}")
      set(section "")
    elseif(section STREQUAL "WORKING_DIRECTORY")
      set(folder "${argument}")
      set(section "")
    elseif(section STREQUAL "OPTIONS")
      if(argument MATCHES "^--fabric(=|$)")
        set(isolation "")
      endif()
      _softhca_append_argument(options "${argument}")
    else()
      message(FATAL_ERROR "softhca_add_test: '${argument}' is out of place; "
                          "softhca's options follow OPTIONS, and the program follows COMMAND.")
    endif()
  endwhile()
  if(name STREQUAL "" OR NOT has_program)
    message(FATAL_ERROR "softhca_add_test needs NAME name and, last, COMMAND program.")
  endif()

  if(sweeps)
    set(action sweep)
  else()
    set(action "run ${isolation}")
  endif()
  cmake_language(EVAL CODE "add_test(NAME \"\${name}\" WORKING_DIRECTORY \"\${folder}\"
    COMMAND $<TARGET_FILE:softhca::softhca> ${action} ${options} -- ${command})")

  # A parent project may have added softhca with EXCLUDE_FROM_ALL.
  if(TARGET softhca_provider AND NOT TARGET softhca_for_tests)
    add_custom_target(softhca_for_tests ALL)
    add_dependencies(softhca_for_tests softhca)
  endif()
endfunction()
