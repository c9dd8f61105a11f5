#!/usr/bin/env python3
"""All three drivers for gridgate's backend type `driver`, which run jobs on this host.

usage: driver.py execution|transfer|information [ACCOUNT]

Each function is one request. It takes the request's fields, returns the reply's text, and raises to fail.
Under root, ACCOUNT runs the jobs.
"""
import fcntl
import os
import pwd
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlparse

ROLE, ACCOUNT = sys.argv[1], pwd.getpwnam(sys.argv[2]) if sys.argv[2:] else None
AS_ACCOUNT = {"user": ACCOUNT.pw_uid, "group": ACCOUNT.pw_gid, "extra_groups": []} if ACCOUNT else {}
folders = {}  # by job id, which lasts only as long as this process


def submit(job, _contact, rsl_file):
    if os.geteuid() == 0 and not ACCOUNT:
        raise ValueError("jobs may not run as root: name an account")
    rsl = dict(re.findall(r'\(\s*(\w+)\s*=\s*"?([^"()]*)"?\s*\)', Path(rsl_file).read_text()))
    rsl = {name.replace("_", "").lower(): value for name, value in rsl.items()}
    folder = Path.home() / rsl["directory"]
    copies = 1 if rsl.get("jobtype") == "single" else int(rsl.get("count", 1))
    # The copies inherit the lock on their stderr, so it is held for as long as any of them runs.
    with open(folder / "err", "ab") as err, open(folder / "pids", "w") as pids:
        fcntl.flock(err, fcntl.LOCK_EX)
        for _ in range(copies):
            copy = subprocess.Popen(
                [rsl["executable"], rsl["arguments"]], cwd=folder, env={"PATH": os.defpath}, start_new_session=True,
                stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=err, **AS_ACCOUNT)
            print(copy.pid, file=pids)
    folders[job] = folder
    return folder  # the contact, by which a later process finds the job


def poll(job, *_):
    with open(folders[job] / "err", "rb") as err:
        try:
            fcntl.flock(err, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return "ACTIVE"
    return "DONE"


def recover(job, contact, _):
    folders[job] = Path(contact)
    return poll(job)


def cancel(job, *_):
    if poll(job) == "ACTIVE":
        pids = (folders[job] / "pids").read_text().split()
        subprocess.run(["/bin/sh", "-c", 'kill "$@"', "sh", *pids], stderr=subprocess.DEVNULL, check=False, **AS_ACCOUNT)


def path(url):
    return unquote(urlparse(url).path)


def mkdir(_job, _number, _mode, url, _):
    os.makedirs(path(url), 0o700)
    if ACCOUNT:
        os.chown(path(url), ACCOUNT.pw_uid, ACCOUNT.pw_gid)


def rmdir(_job, _number, _mode, url, _):
    shutil.rmtree(path(url))


def cp(_job, _number, _mode, source, destination):
    shutil.copyfile(path(source), path(destination))


def monitor(_id, host, _):
    return f'HOSTNAME="{host}" NODECOUNT={os.cpu_count()}'


def nothing(*_):
    pass


REQUESTS = {"INIT": nothing, "FINALIZE": nothing} | {
    "execution": {"SUBMIT": submit, "POLL": poll, "RECOVER": recover, "CANCEL": cancel},
    "transfer": {"START": nothing, "END": nothing, "MKDIR": mkdir, "RMDIR": rmdir, "CP": cp},
    "information": {"MONITOR": monitor},
}[ROLE]

signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that ended jobs leave no zombies
for line in sys.stdin:
    operation, *fields = line.split()
    ids = fields[:2] if ROLE == "transfer" else fields[:1]
    try:
        print(operation, *ids, "SUCCESS", REQUESTS[operation](*fields) or "-", flush=True)
    except Exception as error:
        print(operation, *ids, "FAILURE", repr(error), flush=True)
    if operation == "FINALIZE":
        break
