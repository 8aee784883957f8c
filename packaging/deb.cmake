# Four Debian packages for this distribution and its Slurm.
set(CPACK_GENERATOR DEB)
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/debian_policy.cmake)

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_PACKAGE_SOURCE sanity-check)
# A rebuild for a later Slurm is then an upgrade.
set(CPACK_DEBIAN_PACKAGE_RELEASE 1.slurm${SANITY_SLURM_RELEASE})
set(same_version "(= ${PROJECT_VERSION}-${CPACK_DEBIAN_PACKAGE_RELEASE})")

set(CPACK_DEBIAN_BASE_PACKAGE_NAME sanity-check)
set(CPACK_DEBIAN_BASE_DESCRIPTION "Checks a job's nodes before its script starts, drains the one that is faulty
or slow, and starts the job again elsewhere.

This package has the command and the plugin for Slurm ${SANITY_SLURM_RELEASE}. Every host
needs it. It changes nothing in Slurm: see `sanity-check doctor`.")
set(CPACK_DEBIAN_BASE_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_BASE_PACKAGE_SUGGESTS "sanity-check-node, sanity-check-monitor")
set(CPACK_DEBIAN_BASE_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_BINARY_DIR}/prerm)

# Where Slurm comes from a package, apt keeps it at the release that this was built and tested with.
execute_process(COMMAND dpkg-query --search ${SLURM_INCLUDE_DIR}/slurm/spank.h OUTPUT_VARIABLE owner ERROR_QUIET)
set(client "")
if(owner MATCHES "^libslurm-dev")
  set(client slurm-client)
  # That Slurm's PMIx plugin opens libpmix.so, which only this package has.
  set(pmix ", libpmix-dev")
elseif(owner MATCHES "^slurm-smd")
  set(client slurm-smd-client)
endif()
if(client)
  set(CPACK_DEBIAN_BASE_PACKAGE_DEPENDS
      "${client} (>= ${SANITY_SLURM_RELEASE}), ${client} (<< ${SANITY_SLURM_RELEASE}.999)${pmix}")
endif()

set(CPACK_DEBIAN_NODE_DESCRIPTION "The passive checks, and the checks on the CPU. Every compute node needs it.
It also has the optional service sanity-checkd, which is not started, and the
library through which that watches a job.")
set(CPACK_DEBIAN_NODE_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_BINARY_DIR}/node/postinst ${CMAKE_CURRENT_BINARY_DIR}/node/prerm)
set(CPACK_DEBIAN_NODE_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_NODE_PACKAGE_DEPENDS "sanity-check ${same_version}")
set(CPACK_DEBIAN_NODE_PACKAGE_RECOMMENDS "libibverbs1, ibverbs-providers")
set(CPACK_DEBIAN_NODE_PACKAGE_SUGGESTS "sanity-check-cuda, py-spy")

# NVIDIA's libraries are often in no package, so they are not required. The others are those of sanity-check-node.
set(cuda ${CUDAToolkit_VERSION_MAJOR})
set(CPACK_DEBIAN_CUDA_DESCRIPTION "The checks on NVIDIA GPUs. They need cuBLASLt ${cuda} and NCCL 2, from packages or
from any folder, and for the check resnet, cuDNN 9.")
set(CPACK_DEBIAN_CUDA_PACKAGE_DEPENDS "sanity-check-node ${same_version}")
set(CPACK_DEBIAN_CUDA_PACKAGE_RECOMMENDS "libcublas-${cuda}-${CUDAToolkit_VERSION_MINOR} | libcublaslt${cuda}, libnccl2")
set(CPACK_DEBIAN_CUDA_PACKAGE_SUGGESTS libcudnn9-cuda-${cuda})

set(CPACK_DEBIAN_MONITOR_DESCRIPTION "The exporter for Prometheus, the dashboard and diagnose, with systemd units.
None of them is started.")
set(CPACK_DEBIAN_MONITOR_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_MONITOR_PACKAGE_DEPENDS "sanity-check ${same_version}")
set(CPACK_DEBIAN_MONITOR_PACKAGE_SUGGESTS prometheus)
