# CPack reads this once for each kind of package.
if(CPACK_GENERATOR STREQUAL TGZ)
  set(CPACK_INSTALL_PREFIX /opt/sanity-check)
else()
  set(CPACK_INSTALL_PREFIX /usr)
endif()
