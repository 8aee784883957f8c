# What is installed beside the programs, and the Debian packages.
set(top ${PROJECT_SOURCE_DIR})
set(manual ${PROJECT_BINARY_DIR}/share/man)

add_custom_command(OUTPUT ${manual}/man1/sanity-check.1 ${manual}/man5/sanity-check.conf.5
                          ${manual}/man7/sanity-check-job.7 ${manual}/man8/sanity-checkd.8
                   COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/man/generate $<TARGET_FILE:sanity-check> ${manual}
                   DEPENDS sanity-check certify monitor dashboard diagnose man/generate man/help.awk man/sanity-check.1.in
                           man/sanity-check.conf.5.in man/sanity-check-job.7.in man/sanity-checkd.8.in
                           ${top}/etc/sanity-check.conf
                   VERBATIM)
add_custom_target(manual ALL DEPENDS ${manual}/man1/sanity-check.1)
add_dependencies(sanity-check-programs manual)

install(DIRECTORY ${manual} DESTINATION share)
install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME sanity-check)
install(FILES ${top}/etc/sanity-check.conf DESTINATION share/sanity-check)
install(DIRECTORY ${top}/docs/ DESTINATION share/doc/sanity-check)
install(FILES ${top}/LICENSE ${top}/NOTICE DESTINATION share/doc/sanity-check)
install(DIRECTORY ${top}/etc/monitoring DESTINATION share/sanity-check COMPONENT monitor)
install(CODE "set(units \"${top}/etc/systemd/sanity-check-*.service\")" SCRIPT install_units.cmake COMPONENT monitor)
install(CODE "set(units \"${top}/etc/systemd/sanity-checkd.service\")" SCRIPT install_units.cmake COMPONENT node)

configure_file(before-removal.sh.in prerm @ONLY)
foreach(script postinst prerm)
  configure_file(daemon-service.sh node/${script} COPYONLY)
endforeach()
include(deb.cmake)
