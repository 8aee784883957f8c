#include "report/fleet.hpp"
