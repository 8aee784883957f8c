# What is installed beside the programs, and the packages.
set(top ${PROJECT_SOURCE_DIR})
set(manual ${PROJECT_BINARY_DIR}/share/man)

set(commands)
foreach(command sanity-check certify monitor dashboard diagnose)
  if(TARGET ${command})
    list(APPEND commands ${command})
  endif()
endforeach()
add_custom_command(OUTPUT ${manual}/man1/sanity-check.1 ${manual}/man5/sanity-check.conf.5
                          ${manual}/man7/sanity-check-job.7 ${manual}/man8/sanity-checkd.8
                   COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/man/generate $<TARGET_FILE:sanity-check> ${manual}
                   DEPENDS ${commands} man/generate man/help.awk man/sanity-check.1.in
                           man/sanity-check.conf.5.in man/sanity-check-job.7.in man/sanity-checkd.8.in
                           ${top}/etc/sanity-check.conf
                   VERBATIM)
# The pages come from running the programs.
if(NOT CMAKE_CROSSCOMPILING)
  add_custom_target(manual ALL DEPENDS ${manual}/man1/sanity-check.1)
  add_dependencies(sanity-check-programs manual)
  install(DIRECTORY ${manual} DESTINATION share)
endif()

install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME sanity-check)
install(FILES ${top}/etc/sanity-check.conf DESTINATION share/sanity-check)
install(DIRECTORY ${top}/docs/ ${top}/examples DESTINATION share/doc/sanity-check PATTERN __pycache__ EXCLUDE)
install(FILES ${top}/LICENSE ${top}/NOTICE DESTINATION share/doc/sanity-check)

function(install_with_prefix pattern folder component)
  install(CODE "set(pattern \"${top}/etc/${pattern}\")" CODE "set(folder ${folder})" SCRIPT install_with_prefix.cmake
          COMPONENT ${component})
endfunction()
if(SANITY_HAS_MONITOR)
  install(DIRECTORY ${top}/etc/monitoring DESTINATION share/sanity-check COMPONENT monitor)
  install_with_prefix(systemd/sanity-check-*.service lib/systemd/system monitor)
endif()
if(SANITY_HAS_DAEMON)
  install_with_prefix(systemd/sanity-checkd.service lib/systemd/system node)
endif()
install_with_prefix(enroot/mounts.d/*.fstab share/sanity-check/enroot/mounts.d node)

configure_file(before-removal.sh.in prerm @ONLY)
foreach(script postinst prerm)
  configure_file(daemon-service.sh node/${script} COPYONLY)
endforeach()

set(CPACK_SOURCE_GENERATOR "")
set(CPACK_PACKAGE_CONTACT "The sanity-check maintainers" CACHE STRING "The packages' Maintainer field")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "GPU health gate for Slurm")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
if(SANITY_BUNDLE)
  include(portable/packages.cmake)
else()
  include(deb.cmake)
endif()
include(CPack)
