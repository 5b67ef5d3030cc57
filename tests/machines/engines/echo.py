"""Sends back what comes to TCP port 7000 of any address, until it is killed."""

import socket

with socket.create_server(("", 7000)) as listener:
    while True:
        with listener.accept()[0] as peer:
            peer.send(peer.recv(16))
