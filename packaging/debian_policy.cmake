# CPack runs this on the staged files: Debian wants compressed man pages, and a copyright file in each package.
set(base ${CPACK_TEMPORARY_DIRECTORY}/base/usr/share)
file(GLOB pages ${base}/man/*/*)
execute_process(COMMAND gzip -9 --no-name ${pages} COMMAND_ERROR_IS_FATAL ANY)

file(READ ${base}/doc/sanity-check/LICENSE licence)
file(READ ${base}/doc/sanity-check/NOTICE notice)
file(REMOVE ${base}/doc/sanity-check/LICENSE ${base}/doc/sanity-check/NOTICE)
file(WRITE ${CPACK_TOPLEVEL_DIRECTORY}/copyright
     "${licence}\n${notice}\nOn Debian, the GNU General Public License is in /usr/share/common-licenses/GPL-2.\n")

foreach(component IN LISTS CPACK_COMPONENTS_ALL)
  string(REPLACE "-base" "" package sanity-check-${component})
  file(COPY ${CPACK_TOPLEVEL_DIRECTORY}/copyright NO_SOURCE_PERMISSIONS
       DESTINATION ${CPACK_TEMPORARY_DIRECTORY}/${component}/usr/share/doc/${package})
endforeach()
# Whatever the builder's umask is, the jobs' owners must reach the programs.
execute_process(COMMAND chmod -R u=rwX,go=rX ${CPACK_TEMPORARY_DIRECTORY} COMMAND_ERROR_IS_FATAL ANY)
