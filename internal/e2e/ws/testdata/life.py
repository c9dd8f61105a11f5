"""Runs a job through its life with a client that zeep generates from the Globus Toolkit's WSDL."""
import os
import sys
import time

import requests
import zeep
from lxml import etree

schemas, services, ca = sys.argv[1:]
JOB = "http://www.globus.org/namespaces/2004/10/gram/job"
session = requests.Session()
session.trust_env, session.verify, session.cert = False, ca, os.environ["X509_USER_PROXY"]


def bind(wsdl, service):
    client = zeep.Client(f"{schemas}/gram/{wsdl}_service.wsdl", transport=zeep.Transport(session=session))
    port = client.bind()
    port._binding_options["address"] = services + service
    return port


def resource(key):
    header = etree.Element(f"{{{JOB}}}ResourceID")
    header.text = key
    return [header]


created = bind("managed_job_factory", "ManagedJobFactoryService").createManagedJob(
    job={"executable": "/bin/sh", "argument": ["-c", "exit 4"], "holdState": "Pending"}, _soapheaders=resource("Fork"))
key = resource(created.managedJobEndpoint.ReferenceProperties._value_1[0].text)
job = bind("managed_executable_job", "ManagedExecutableJobService")
job.release(_soapheaders=key)
for _ in range(1200):
    state = job.GetMultipleResourceProperties([etree.QName(JOB + "/types", name) for name in ("state", "exitCode")], _soapheaders=key)
    if state[0] == "Done":
        break
    time.sleep(0.05)
job.Destroy(_soapheaders=key)
print(*state)
