#!/bin/sh
# Slurm drains a node whose epilog exits with anything but 0, so a crash or a missing library must not get that far.
PATH=/usr/bin:/bin
self=$0
if [ -L "$self" ]; then self=$(readlink -f "$self"); fi
"${self%/*}/stage" epilog
exit 0
