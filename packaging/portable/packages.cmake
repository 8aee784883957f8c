# One package with every program, and with the libraries that they need from the folder SANITY_BUNDLE.
foreach(part GPU_COLLECTIVES HAS_CPU HAS_PAGES HAS_MONITOR HAS_DAEMON)
  if(NOT SANITY_${part})
    message(FATAL_ERROR "The portable package must have every part but MPI, and another was left out above")
  endif()
endforeach()

set(CPACK_MONOLITHIC_INSTALL ON)
set(CPACK_THREADS 0)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/bundle.cmake)
set(CPACK_POST_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/tarball.cmake)
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_LIST_DIR}/prefix.cmake)
set(CPACK_GENERATOR DEB RPM TGZ)
set(CPACK_SET_DESTDIR ON)
set(CPACK_SANITY_BUNDLE ${SANITY_BUNDLE})
set(CPACK_PACKAGE_DESCRIPTION "Checks a job's nodes before its script starts, drains the one that is faulty
or slow, and starts the job again elsewhere.

This package is for every host. It changes nothing in Slurm, and starts no
service: see `sanity-check doctor`.")
set(CPACK_PACKAGE_FILE_NAME sanity-check-${PROJECT_VERSION}-x86_64)
set(CPACK_INCLUDE_TOPLEVEL_DIRECTORY OFF)

file(READ ${CMAKE_CURRENT_BINARY_DIR}/prerm before_removal)
foreach(script postinst prerm)
  configure_file(${CMAKE_CURRENT_LIST_DIR}/${script}.in portable/${script} @ONLY)
endforeach()
set(scripts ${CMAKE_CURRENT_BINARY_DIR}/portable)

# It has the name of the distribution's main package, so that it is an upgrade of that, and takes the others' place.
# Its release sorts above theirs.
set(others "sanity-check-node, sanity-check-cuda, sanity-check-monitor")
set(CPACK_DEBIAN_PACKAGE_RELEASE 2.portable)
set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE amd64)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.28)")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libcurl4, libmunge2, libibverbs1, py-spy")
set(CPACK_DEBIAN_PACKAGE_CONFLICTS ${others})
set(CPACK_DEBIAN_PACKAGE_REPLACES ${others})
# A Slurm that is not in core/protocol/slurm_releases.hpp refuses the plugin.
set(CPACK_DEBIAN_PACKAGE_BREAKS "slurm-client (<< 22.05), slurm-client (>> 26.05.999), slurm-smd-client (>> 26.05.999)")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${scripts}/postinst ${scripts}/prerm)

set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_RELEASE 2.portable)
set(CPACK_RPM_PACKAGE_LICENSE "MIT AND GPL-2.0-or-later AND LicenseRef-NVIDIA-CUDA-EULA AND LicenseRef-bundled")
set(CPACK_RPM_PACKAGE_DESCRIPTION ${CPACK_PACKAGE_DESCRIPTION})
set(CPACK_RPM_PACKAGE_AUTOREQPROV no)
set(CPACK_RPM_PACKAGE_REQUIRES "glibc >= 2.28")
set(CPACK_RPM_PACKAGE_OBSOLETES ${others})
set(CPACK_RPM_PACKAGE_CONFLICTS "slurm < 22.05, slurm > 26.05.999")
set(CPACK_PACKAGE_RELOCATABLE OFF)
set(CPACK_RPM_COMPRESSION_TYPE gzip)
set(CPACK_RPM_PRE_UNINSTALL_SCRIPT_FILE ${scripts}/prerm)
set(CPACK_RPM_POST_TRANS_SCRIPT_FILE ${scripts}/postinst)
set(CPACK_RPM_SPEC_MORE_DEFINE "%define __os_install_post %{nil}\n%define _build_id_links none")
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION
    /usr/lib/slurm /usr/lib/systemd /usr/lib/systemd/system /usr/share/bash-completion
    /usr/share/bash-completion/completions /usr/share/man /usr/share/man/man1 /usr/share/man/man5 /usr/share/man/man7
    /usr/share/man/man8)
