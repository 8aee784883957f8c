# For scripts/test-on-arm: Debian's cross compiler, with the libraries in CMAKE_SYSROOT.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
# The script has the kernel start qemu-user, for the programs that a test starts too.
set(CMAKE_CROSSCOMPILING_EMULATOR env)

foreach(kind INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${CMAKE_SYSROOT})
set(folder ${CMAKE_SYSROOT}/usr/lib/aarch64-linux-gnu)
set(ENV{PKG_CONFIG_LIBDIR} ${folder}/pkgconfig:${folder}/openblas-pthread/pkgconfig:${CMAKE_SYSROOT}/usr/share/pkgconfig)

# Our workers get no variable that could tell qemu-user where the libraries are, so the programs name them.
set(libraries ${CMAKE_SYSROOT}/lib/aarch64-linux-gnu:${folder}:${folder}/openblas-pthread)
add_link_options(LINKER:--disable-new-dtags,-rpath,${libraries},-rpath-link,${libraries})
set(CMAKE_EXE_LINKER_FLAGS_INIT -Wl,--dynamic-linker,${CMAKE_SYSROOT}/lib/aarch64-linux-gnu/ld-linux-aarch64.so.1)
