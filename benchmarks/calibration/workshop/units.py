UNITS = 20  # the calibration rewrites this in its own copy
