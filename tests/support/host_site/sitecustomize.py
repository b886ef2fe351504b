"""Loaded by every Python on a test's hosts. Ray would find its own address by way of a public DNS server's."""

import socket
import sys
from importlib.machinery import PathFinder


class OwnAddress:
    @staticmethod
    def find_spec(name, path, target=None):
        if name != "ray._private.services":
            return None
        spec = PathFinder.find_spec(name, path)
        execute = spec.loader.exec_module

        def execute_and_replace(module):
            execute(module)
            assert module.node_ip_address_from_perspective
            module.node_ip_address_from_perspective = lambda address=None: socket.gethostbyname(socket.gethostname())

        spec.loader.exec_module = execute_and_replace
        return spec


sys.meta_path.insert(0, OwnAddress)
