# Programs that look at one rank from outside.
