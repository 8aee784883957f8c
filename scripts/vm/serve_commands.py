#!/usr/bin/python3 -IS
"""Runs the commands that run_on.py sends. Under emulation, each login through ssh would take seconds."""

import json
import socketserver
import subprocess


class Command(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        command = ["env", "--", *json.loads(self.rfile.readline())]
        result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
        self.wfile.write(json.dumps([result.returncode, result.stdout, result.stderr]).encode())


socketserver.ThreadingTCPServer(("", 7000), Command).serve_forever()
