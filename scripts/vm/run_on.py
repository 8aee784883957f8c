#!/usr/bin/python3 -IS
"""run_on.py NODE COMMAND...: runs a command as root in a guest, through its serve_commands.py."""

import json
import socket
import sys

node, *command = sys.argv[1:]
with socket.create_connection((f"10.77.0.{node.removeprefix('n')}", 7000)) as connection:
    connection.sendall(json.dumps(command).encode() + b"\n")
    status, output, errors = json.load(connection.makefile())
sys.stdout.write(output)
sys.stderr.write(errors)
sys.exit(status)
