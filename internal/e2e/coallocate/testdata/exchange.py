"""One part of a multi-job. Part 1 gathers a word from each part, and tells them all what it has heard."""
import os
import socket
import sys
import time

address, word = ("127.0.0.1", int(sys.argv[1])), os.environ["SITE"]


def gather():
    listener = socket.create_server(address)
    others = [listener.accept()[0] for _ in range(int(os.environ["GRIDGATE_PARTS"]) - 1)]
    heard = " ".join(sorted([word] + [other.makefile().readline().strip() for other in others]))
    for other in others:
        other.sendall(heard.encode() + b"\n")
    return heard


def report():
    for _ in range(300):  # part 1 may not listen yet
        try:
            first = socket.create_connection(address)
            first.sendall(word.encode() + b"\n")
            return first.makefile().readline().strip()
        except ConnectionRefusedError:
            time.sleep(0.1)
    sys.exit("part 1 does not listen")


print(word, "heard", gather() if os.environ["GRIDGATE_PART"] == "1" else report(), "on", len(os.environ["GRIDGATE_HOSTS"].split()), "hosts")
