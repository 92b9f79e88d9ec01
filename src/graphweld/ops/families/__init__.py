"""Op definitions. The registry imports these modules one at a time until it finds the op that it needs."""
