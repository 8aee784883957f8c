#!/bin/sh
# Slurm drains a node whose prolog exits with anything but 0, so a crash or a missing library must not get that far.
# Status 10 alone is passed on: a confirmed fault, and no controller to tell.
PATH=/usr/bin:/bin
self=$0
if [ -L "$self" ]; then self=$(readlink -f "$self"); fi
"${self%/*}/stage" prolog
[ $? -ne 10 ]
