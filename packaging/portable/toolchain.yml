# What the portable package is built with. GCC, fmt and JSON are the oldest releases that the code supports, which are
# those of Ubuntu 22.04, and glibc is that of Rocky 8. CUDA 12 runs on every driver from 525 on.
channels: [conda-forge]
dependencies:
  - gxx_linux-64=11
  - sysroot_linux-64=2.28
  - fmt=8.1
  - nlohmann_json=3.10.5
  - cli11
  - cpp-httplib
  - cppzmq
  - elfutils
  - libconfig
  - libcurl
  - libhwloc
  - liblzma-devel
  - libmicrohttpd
  - libsodium
  - libsqlite
  - libxml2-16=2.15.4=hbdfff7e_*  # the build without ICU, whose 40 MB worker-cuda would load through hwloc
  - munge
  - openblas
  - prometheus-cpp
  - rdma-core
  - slurm=22.05
  - zlib
  - patchelf
  - pkg-config
  - cuda-version=12.9
  - cuda-cudart-static
  - cuda-nvcc
  - cuda-nvml-dev
  - cudnn=9
  - libcublas-dev
  - nccl
