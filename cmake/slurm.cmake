find_program(SCONTROL scontrol)
set(slurm_bin_dir /usr/bin)
if(SCONTROL)
  cmake_path(GET SCONTROL PARENT_PATH slurm_bin_dir)
endif()
set(SANITY_SLURM_BIN_DIR ${slurm_bin_dir} CACHE PATH "The default of slurm.bin_dir")
set(SANITY_SLURM_CONF_DIR /etc/slurm CACHE PATH "Where slurm.conf is when SLURM_CONF is not set")

find_path(SLURM_INCLUDE_DIR slurm/spank.h HINTS ${SANITY_SLURM_BIN_DIR}/../include REQUIRED)

# The YY.MM release that the plugin is built for.
file(STRINGS ${SLURM_INCLUDE_DIR}/slurm/slurm_version.h number REGEX "^#define SLURM_VERSION_NUMBER ")
string(REGEX MATCH "0x[0-9a-fA-F]+" number "${number}")
math(EXPR number "(${number} >> 16) * 100 + (${number} >> 8 & 0xff)")
string(REGEX REPLACE "(..)$" ".\\1" SANITY_SLURM_RELEASE ${number})
if(SANITY_SLURM_RELEASE VERSION_LESS 22.05)
  message(FATAL_ERROR "This Slurm is ${SANITY_SLURM_RELEASE}, and sanity-check needs 22.05 or later, which can hold a "
                      "script back until every node's Prolog has ended")
endif()
