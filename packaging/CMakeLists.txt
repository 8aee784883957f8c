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

function(install_with_prefix pattern folder component)
  install(CODE "set(pattern \"${top}/etc/${pattern}\")" CODE "set(folder ${folder})" SCRIPT install_with_prefix.cmake
          COMPONENT ${component})
endfunction()
install_with_prefix(systemd/sanity-check-*.service lib/systemd/system monitor)
install_with_prefix(systemd/sanity-checkd.service lib/systemd/system node)
install_with_prefix(enroot/mounts.d/*.fstab share/sanity-check/enroot/mounts.d node)

configure_file(before-removal.sh.in prerm @ONLY)
foreach(script postinst prerm)
  configure_file(daemon-service.sh node/${script} COPYONLY)
endforeach()
include(deb.cmake)
