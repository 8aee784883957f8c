# Builds with the compilers and libraries of toolchain.yml, in the folder SANITY_TOOLCHAIN, and with none of the host's.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES SANITY_TOOLCHAIN)
set(triple x86_64-conda-linux-gnu)
set(CMAKE_C_COMPILER ${SANITY_TOOLCHAIN}/bin/${triple}-gcc)
set(CMAKE_CXX_COMPILER ${SANITY_TOOLCHAIN}/bin/${triple}-g++)
set(CMAKE_CUDA_COMPILER ${SANITY_TOOLCHAIN}/bin/nvcc)
set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
set(CUDAToolkit_ROOT ${SANITY_TOOLCHAIN}/targets/x86_64-linux)
set(CMAKE_EXE_LINKER_FLAGS_INIT "-L${SANITY_TOOLCHAIN}/lib -Wl,-rpath-link,${SANITY_TOOLCHAIN}/lib")

set(CMAKE_PREFIX_PATH ${SANITY_TOOLCHAIN})
set(CMAKE_FIND_ROOT_PATH ${SANITY_TOOLCHAIN} ${SANITY_TOOLCHAIN}/${triple}/sysroot)
foreach(kind INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(PKG_CONFIG_EXECUTABLE ${SANITY_TOOLCHAIN}/bin/pkg-config CACHE FILEPATH "")
set(ENV{PKG_CONFIG_LIBDIR} ${SANITY_TOOLCHAIN}/lib/pkgconfig:${SANITY_TOOLCHAIN}/share/pkgconfig)
unset(ENV{PKG_CONFIG_PATH})

# The plugin looks for a job's own profiler in Debian's library folders too.
set(CMAKE_LIBRARY_ARCHITECTURE x86_64-linux-gnu)
set(SANITY_SLURM_BIN_DIR /usr/bin CACHE PATH "The default of slurm.bin_dir")
set(SANITY_WITHOUT mpi CACHE STRING "")
