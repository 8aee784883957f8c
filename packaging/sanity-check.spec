# Build it on a host with the cluster's Slurm, and a CUDA toolkit that has nvml.h. --without leaves out cuda or monitor,
# and --define 'cmake_options -DNAME=VALUE' goes to CMake. Its sources are Chart.js and this archive:
#   git archive --prefix=sanity-check-0.2.0/ --output ~/rpmbuild/SOURCES/sanity-check-0.2.0.tar.gz HEAD
#   rpmbuild -bb packaging/sanity-check.spec
%bcond_without cuda
%bcond_without monitor

%global slurm_number %(awk '$2 == "SLURM_VERSION_NUMBER" { print $3 }' %{_includedir}/slurm/slurm_version.h)
%global slurm_release %(n=%{slurm_number}; printf '%%d.%%02d' $((n >> 16)) $((n >> 8 & 255)))
# NVIDIA's libraries are often in no package, and a site may have an Open MPI of its own.
%global __requires_exclude ^lib(cublasLt|nccl|mpi)[.]so
%global __provides_exclude_from ^%{_prefix}/lib/(slurm|sanity-check)/
# The workers find CUDA and Open MPI, which are outside the loader's path, in the two folders of root's named below.
%global __brp_check_rpaths %{nil}
%global debug_package %{nil}
%global programs %{_prefix}/libexec/%{name}

Name:           sanity-check
Version:        0.2.0
Release:        1.slurm%{slurm_release}%{?dist}
Summary:        GPU health gate for Slurm
License:        MIT AND BSD-3-Clause AND GPL-2.0-or-later
Source0:        %{name}-%{version}.tar.gz
# Of Chart.js 3.9.
Source1:        chart.min.js

BuildRequires:  cmake >= 3.22
BuildRequires:  gcc-c++ >= 11
BuildRequires:  ninja-build
BuildRequires:  cmake(CLI11)
BuildRequires:  cmake(fmt) >= 8
BuildRequires:  cmake(nlohmann_json) >= 3.10
BuildRequires:  pkgconfig(hwloc)
BuildRequires:  pkgconfig(libconfig++)
BuildRequires:  pkgconfig(libcurl)
BuildRequires:  pkgconfig(libibverbs)
BuildRequires:  pkgconfig(libsodium)
BuildRequires:  pkgconfig(libzmq)
BuildRequires:  pkgconfig(sqlite3) >= 3.24
BuildRequires:  pkgconfig(zlib)
BuildRequires:  cppzmq-devel
BuildRequires:  elfutils-devel
BuildRequires:  munge-devel
BuildRequires:  openblas-devel
BuildRequires:  openmpi-devel
BuildRequires:  slurm-devel
%if %{with monitor}
BuildRequires:  cpp-httplib-devel
BuildRequires:  pkgconfig(libmicrohttpd)
BuildRequires:  pkgconfig(prometheus-cpp-core)
%endif

# The release that it was built and tested with.
Requires:       (slurm >= %{slurm_release} with slurm < %{slurm_release}.999)
Requires:       util-linux
Requires(preun): findutils
Requires(preun): grep
Provides:       bundled(chart.js) = 3.9

%description
Checks a job's nodes before its script starts, drains the one that is faulty
or slow, and starts the job again elsewhere.

This package has the command and the Slurm plugin. Every host needs it.
It changes nothing in Slurm: see `sanity-check doctor`.

%package node
Summary:        Checks of sanity-check for compute nodes
License:        MIT
Requires:       %{name}%{?_isa} = %{version}-%{release}
Requires:       openmpi
Recommends:     libibverbs
Suggests:       py-spy

%description node
The passive checks, and the checks on the CPU. Every compute node needs it.
It also has the optional service sanity-checkd, which is not started, and the
library through which that watches a job.

%if %{with cuda}
%package cuda
Summary:        Checks of sanity-check for NVIDIA GPUs
License:        MIT AND LicenseRef-NVIDIA-CUDA-EULA
Requires:       %{name}-node%{?_isa} = %{version}-%{release}
Recommends:     libnccl

%description cuda
The checks on NVIDIA GPUs. They need cuBLASLt and NCCL 2, from packages or
from any folder, and for the check resnet, cuDNN 9.
%endif

%if %{with monitor}
%package monitor
Summary:        Metrics and dashboard of sanity-check
License:        MIT AND BSD-3-Clause
Requires:       %{name}%{?_isa} = %{version}-%{release}

%description monitor
The exporter for Prometheus, the dashboard and diagnose, with systemd units.
None of them is started.
%endif

%prep
%autosetup

%build
%{?_openmpi_load}
cmake -S . -B build -G Ninja -DBUILD_TESTING=OFF -DCMAKE_INSTALL_PREFIX=%{_prefix} -DSANITY_CHART_JS=%{SOURCE1} \
  -DCMAKE_INSTALL_RPATH='%{_libdir}/openmpi/lib;/usr/local/cuda/lib64' \
  -DSANITY_CUDA=%{?with_cuda:ON}%{!?with_cuda:OFF} %{!?with_monitor:-DSANITY_WITHOUT=monitor} %{?cmake_options}
cmake --build build %{?_smp_mflags} --target sanity-check-programs

%install
DESTDIR=%{buildroot} cmake --install build --strip

%check
%{buildroot}%{_bindir}/%{name} --version | grep -xF '%{name} %{version}'

%preun -f build/packaging/prerm

%preun node
if [ "$1" = 0 ] && [ -d /run/systemd/system ]; then systemctl disable --now %{name}d.service || true; fi

%posttrans node
if [ -d /run/systemd/system ]; then systemctl daemon-reload && systemctl try-restart %{name}d.service || true; fi

%files
%{_bindir}/%{name}
%dir %{_prefix}/lib/slurm
%{_prefix}/lib/slurm/%{name}.so
%dir %{programs}
%{programs}/{archivist,certify,describe,epilog,history-writer,launch,notify,prolog,stage,sweep}
%dir %{_datadir}/%{name}
%{_datadir}/%{name}/%{name}.conf
%{_datadir}/bash-completion/completions/%{name}
%{_mandir}/man[1578]/%{name}*
%dir %{_datadir}/doc/%{name}
%doc %{_datadir}/doc/%{name}/{*.md,examples,images,reference}
%license %{_datadir}/doc/%{name}/{LICENSE,NOTICE}

%files node
%{_bindir}/%{name}d
%{_prefix}/lib/systemd/system/%{name}d.service
%{_prefix}/lib/%{name}
%{_datadir}/%{name}/enroot
%{programs}/{collective-cpu,daemon-*,worker-cpu,worker-node,worker-nvml,worker-verbs}

%if %{with cuda}
%files cuda
%{programs}/{collective-cuda,worker-cuda}
%endif

%if %{with monitor}
%files monitor
%{programs}/{dashboard,diagnose,monitor*}
%{_datadir}/%{name}/monitoring
%{_prefix}/lib/systemd/system/%{name}-*.service
%endif
